//! Starting, testing and explaining cards.
