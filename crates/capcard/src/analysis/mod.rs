//! What can be shown about a card without deciding a call.
