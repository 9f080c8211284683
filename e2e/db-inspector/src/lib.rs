//! Tests, demo, soak and benchmarks of db-inspector on a real cluster.
