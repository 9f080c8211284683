//! A sample of the reliability tests. `cargo xtask soak reliability` runs the whole.
