//! Runs highly available Vault on Kubernetes.
