//! Finds the source of a live move, which is the running etcd that `spec.importFrom` names, and asks its members.
//!
//! Only pods of the resource's own namespace are dialled, at the addresses that the API server gives for them. No name is
//! looked up, and no address that the source reports is used.

mod find;
pub mod join;
mod managers;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::ResourceExt;
use operator_core::{Context as Core, Referenced, pods, secrets};

use super::compare;
use super::probe::{credentials, probe, root_login};
use crate::model::etcd::source::{ImportFrom, Source};
use crate::model::etcd::{Credentials, Endpoint, Spec, View, voters};
use crate::model::{ImportPhase, Record};

pub async fn inspect(
    cx: &Core,
    cache: &Referenced<Secret>,
    spec: &Spec,
    record: &Record,
    view: &mut View,
) {
    let Some(from) = &spec.config.import_from else { return };
    let mut source = Source::default();
    let endpoints = async {
        find::pods(cx, spec, from, record, &mut source).await?;
        let credentials = trust(cache, spec, from, view).await?;
        let login = root_login(&view.detail.secrets, spec);
        let endpoints = source.pods.iter().flatten().filter_map(|pod| {
            let (host, port) = (host(from, pod), source.port?);
            let url = format!("{}://{host}:{port}", if from.has_tls { "https" } else { "http" });
            let pin = Some((host.into(), pods::address(pod, port).filter(|_| may_dial(pod))?));
            Some((
                pod.name_any(),
                Endpoint { url, pin, credentials: credentials.clone(), login: login.clone() },
            ))
        });
        Ok::<BTreeMap<_, _>, String>(endpoints.collect())
    };
    let endpoints = endpoints.await.unwrap_or_else(|problem| {
        source.problem = Some(problem);
        BTreeMap::new()
    });
    let answers = futures::future::join_all(endpoints.values().map(probe)).await;
    let answers = endpoints
        .into_iter()
        .zip(answers)
        .map(|((pod, endpoint), (probe, list))| join::Answer { pod, endpoint, probe, list });
    join::join(view, spec, record, &mut source, answers.collect());

    if record.awaits_cutover() || record.import.is_none() {
        let checked = async {
            check_login(view, &mut source).await?;
            managers::find(cx, &spec.key, &mut source).await.map_err(|failure| failure.to_string())
        };
        let problem = checked.await.err();
        source.problem = source.problem.or(problem);
    } else if is_due_for_comparison(spec, record) {
        let old = source.members.keys().filter(|name| view.is_full(name) && view.is_healthy(name));
        let new: Vec<_> = record.members.iter().map(|member| member.name.clone()).collect();
        source.comparison =
            Some(compare::copies(view, &old.cloned().collect::<Vec<_>>(), &new).await);
    }
    view.detail.source = Some(source);
}

/// A pod on the host's network has its node's address, and a terminating one may have passed its address on.
fn may_dial(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && pod.spec.as_ref().is_some_and(|spec| spec.host_network != Some(true))
}

/// The name that a pod's certificate must have.
fn host<'a>(from: &'a ImportFrom, pod: &Pod) -> &'a str {
    let name =
        pod.spec.as_ref().and_then(|spec| spec.hostname.clone()).unwrap_or_else(|| pod.name_any());
    let address = from.addresses.iter().find(|address| address.pod.as_ref() == Some(&name));
    from.server_name.as_ref().unwrap_or(&address.unwrap_or(&from.addresses[0]).host)
}

async fn trust(
    cache: &Referenced<Secret>,
    spec: &Spec,
    from: &ImportFrom,
    view: &View,
) -> Result<Option<Arc<Credentials>>, String> {
    if !from.has_tls {
        return Ok(None);
    }
    let Some(name) = &from.tls_secret else {
        let own = credentials(&view.detail.secrets, spec)?;
        return Ok(Some(own.ok_or(
            "The source serves TLS, so this cluster needs certificates in spec.TLS too",
        )?));
    };
    let secret = cache.get(&spec.key, name).await.map_err(|failure| failure.to_string())?;
    let secret = secret
        .ok_or_else(|| format!("Secret {name}, which spec.importFrom.tls names, does not exist"))?;
    let authority = secrets::filled(&secret, "ca.crt")
        .ok_or_else(|| format!("Secret {name} lacks the key ca.crt"))?;
    let identity = match ["tls.crt", "tls.key"].map(|key| secrets::filled(&secret, key)) {
        [Some(certificate), Some(key)] => [certificate, key].join(&b'\n'),
        [None, None] => Vec::new(),
        _ => return Err(format!("Secret {name} must have both tls.crt and tls.key, or neither")),
    };
    Ok(Some(Arc::new(Credentials { authority: authority.into(), identity })))
}

/// Tries root's password even where a token would do, because after the move the operator sets that password.
async fn check_login(view: &View, source: &mut Source) -> Result<(), String> {
    let leader = view.quorum.as_ref().and_then(|quorum| quorum.leader.as_ref());
    let Some(endpoint) = leader.and_then(|leader| view.detail.endpoints.get(leader)) else {
        return Ok(());
    };
    let asked = async {
        let connection = endpoint.connect()?;
        match endpoint
            .login
            .as_ref()
            .and_then(|login| Some((&login.user, login.password.as_ref()?)))
        {
            Some((user, password)) => {
                connection.authenticate(user, password).await.map(|token| token.is_some())
            }
            None => connection.demands_login().await,
        }
    };
    source.has_login = asked.await.map_err(|error| {
        format!("Cannot log in to the source with root's password from spec.auth: {error}")
    })?;
    Ok(())
}

/// The data is compared once, when the last new member has got its vote.
fn is_due_for_comparison(spec: &Spec, record: &Record) -> bool {
    record.import.as_ref().is_some_and(|import| import.phase == ImportPhase::CuttingOver)
        && spec.groups.iter().all(|group| usize::try_from(voters(record)) == Ok(group.count))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_whose_address_may_be_another_hosts_is_not_dialled() {
        let cases = [
            (json!({ "spec": { "containers": [] } }), true),
            (json!({ "spec": { "containers": [], "hostNetwork": true } }), false),
            (
                json!({ "spec": { "containers": [] }, "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }),
                false,
            ),
        ];
        for (pod, expected) in cases {
            assert_eq!(may_dial(&serde_json::from_value(pod.clone()).unwrap()), expected, "{pod}");
        }
    }
}
