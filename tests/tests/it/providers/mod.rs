//! Providers' shapes, traced values and public benchmarks.
