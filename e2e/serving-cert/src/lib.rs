//! Tests, demo, soak and benchmarks of serving-cert on a real cluster.
