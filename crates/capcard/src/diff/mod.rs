//! What an edit to a card grants or takes away.
