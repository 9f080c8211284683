//! Gives Kubernetes Services TLS certificates and renews them.
