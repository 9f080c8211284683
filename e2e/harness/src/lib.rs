//! What the cluster tests, the demo, the soak and the benchmarks share.
