//! What this crate asks of the types that it watches and reconciles.

use std::fmt::Debug;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;

/// A Kubernetes type that is known at compile time. Every such type implements it.
pub trait Kind:
    Resource<DynamicType = (), Scope: Scope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope: Scope>
        + Clone
        + Debug
        + DeserializeOwned
        + Send
        + Sync
        + 'static
{
}

/// Lets one piece of code serve namespaced and cluster-wide kinds.
pub trait Scope {
    /// Whether objects live in a namespace.
    const NAMESPACED: bool;

    /// The API of `K` in `namespace`, or in all of them when that is empty.
    fn api<K: Resource<DynamicType = (), Scope = Self>>(client: Client, namespace: &str) -> Api<K>;
}

impl Scope for NamespaceResourceScope {
    const NAMESPACED: bool = true;

    fn api<K: Resource<DynamicType = (), Scope = Self>>(client: Client, namespace: &str) -> Api<K> {
        if namespace.is_empty() { Api::all(client) } else { Api::namespaced(client, namespace) }
    }
}

impl Scope for ClusterResourceScope {
    const NAMESPACED: bool = false;

    fn api<K: Resource<DynamicType = (), Scope = Self>>(client: Client, _: &str) -> Api<K> {
        Api::all(client)
    }
}

/// What a [`Queue`](crate::Queue) works on: a Kubernetes object, or the few fields kept of one.
pub trait Tracked: Send + Sync + 'static {
    /// The object that Events are about, with its UID.
    fn reference(&self) -> ObjectReference;

    /// Changes when the user changes the object, and only then. A change starts the retries afresh,
    /// so it must leave out what the operator writes itself when it fails.
    fn fingerprint(&self) -> u64;
}

impl<K: Resource<DynamicType = ()> + Send + Sync + 'static> Tracked for K {
    fn reference(&self) -> ObjectReference {
        self.object_ref(&())
    }

    fn fingerprint(&self) -> u64 {
        let meta = self.meta();
        let edition = meta.generation.ok_or(&meta.resource_version);
        let deleted = meta.deletion_timestamp.is_some();
        crate::hash((&meta.uid, &meta.labels, &meta.annotations, deleted, edition))
    }
}
