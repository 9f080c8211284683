//! Inspects, heals and upgrades databases on Kubernetes, member by member.
