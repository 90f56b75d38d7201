//! Properties, limits and what fuzzing found.
