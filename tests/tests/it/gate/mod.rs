//! Loading, deciding and dispatching.
