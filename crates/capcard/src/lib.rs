//! A permission gate between a language model and its tools.
