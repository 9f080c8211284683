//! Tests, demo, soak and benchmarks of redis-operator on a real cluster.
