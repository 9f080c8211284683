//! Tests, demo, soak and benchmarks of vault-operator on a real cluster.
