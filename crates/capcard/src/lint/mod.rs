//! Finds what a card probably does not mean.
