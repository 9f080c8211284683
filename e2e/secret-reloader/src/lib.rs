//! Tests, demo, soak and benchmarks of secret-reloader on a real cluster.
