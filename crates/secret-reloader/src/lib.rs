//! Rolls Kubernetes workloads when their secrets change.
