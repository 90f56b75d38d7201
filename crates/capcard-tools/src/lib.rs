//! Ready handlers for capcard.
