//! Runs replicated Redis on Kubernetes and fails it over without Sentinel.
