//! Tests of the public API and the binaries, as one program so that they link once.
