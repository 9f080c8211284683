//! What kube-arangodb, the operator that this one replaces, has made for a deployment, and which members that shows.
//!
//! The members are read from the Pods and claims, and not from that operator's status, which can be lost or outdated.

use std::sync::Arc;

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret};
use kube::ResourceExt;

use super::role::Role;
use super::spec::Spec;
use crate::model::{ByName, Inherited, Member, Phase, Record};
use crate::names::arangodb::{DATA_VOLUME, MEMBER_LABEL, SERVER};

/// kube-arangodb's part in a deployment that this operator does not manage yet.
#[derive(Clone, Default)]
pub struct Predecessor {
    /// The name of kube-arangodb's own Pod, if one runs in the namespace.
    pub operator_pod: Option<String>,
    /// All Pods and claims with the deployment's labels, also those that an interrupted take-over has adopted.
    pub pods: ByName<Pod>,
    pub claims: ByName<PersistentVolumeClaim>,
    /// The Services, Secrets and other objects that exist under the names which this operator uses.
    pub others: Vec<Inherited>,
    /// The Secret with the JWT secrets that Enterprise servers run on.
    pub jwt_folder: Option<Arc<Secret>>,
    /// The fields of the spec that would have no effect.
    pub unsupported: Vec<String>,
}

/// The server ID of the member that runs in this Pod. The Pod that tests an image, and a gateway's, have none.
pub fn member_id(pod: &Pod) -> Option<&String> {
    pod.labels().get(MEMBER_LABEL).filter(|id| Role::of(id).is_own_id(id))
}

/// The value of one of arangod's options in this Pod.
pub fn option<'a>(pod: &'a Pod, name: &str) -> Option<&'a str> {
    let server = pod.spec.as_ref()?.containers.iter().find(|container| container.name == SERVER)?;
    let mut arguments = server.command.iter().chain(&server.args).flatten();
    arguments
        .find_map(|argument| argument.strip_prefix("--")?.strip_prefix(name)?.strip_prefix('='))
}

/// The name of the claim that holds the data of this Pod's server.
pub fn claim_name(pod: &Pod) -> Option<&String> {
    let mut volumes = pod.spec.as_ref()?.volumes.iter().flatten();
    let data = volumes.find(|volume| volume.name == DATA_VOLUME)?;
    Some(&data.persistent_volume_claim.as_ref()?.claim_name)
}

/// Whether the server of this Pod runs as root, which is the user of ArangoDB's images.
pub fn runs_as_root(pod: &Pod) -> bool {
    let Some(spec) = &pod.spec else { return false };
    let server = spec.containers.iter().find(|container| container.name == SERVER);
    let own = server.and_then(|server| server.security_context.clone()).unwrap_or_default();
    let shared = spec.security_context.clone().unwrap_or_default();
    own.run_as_user.or(shared.run_as_user).is_none_or(|user| user == 0)
        && own.run_as_non_root.or(shared.run_as_non_root) != Some(true)
}

impl Predecessor {
    /// A record with a member for each Pod of a kind of server that the spec has. The versions are left empty.
    pub fn record(&self, spec: &Spec) -> Record {
        let members = self.pods.iter().filter_map(|(name, pod)| {
            let id = member_id(pod).filter(|id| spec.config.roles.contains(&Role::of(id)))?;
            let mut containers = pod.spec.as_ref()?.containers.iter();
            Some(Member {
                name: id.clone(),
                group: Role::of(id).group().into(),
                phase: Phase::Running,
                image: containers.find(|container| container.name == SERVER)?.image.clone()?,
                inherited_pod: (*name != super::role::pod_name(&spec.key, id))
                    .then(|| name.clone()),
                ..Member::default()
            })
        });
        Record {
            members: members.collect(),
            layout: Some(spec.layout.clone()),
            ..Record::default()
        }
    }
}
