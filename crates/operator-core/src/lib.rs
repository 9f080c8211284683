//! The work queue, leader election, ownership and reporting that Kubernetes operators share.
