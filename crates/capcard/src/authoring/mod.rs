//! Starting a card, and running its tests.
