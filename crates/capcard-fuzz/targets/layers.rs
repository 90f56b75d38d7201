#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| capcard_fuzz::layers(text));
