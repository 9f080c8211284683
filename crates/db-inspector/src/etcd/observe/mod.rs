//! Asks every etcd member for its state, and the leader for the list of members.

pub mod compare;
pub mod faults;
pub mod interpret;
mod logins;
mod probe;
pub mod settings;
pub mod source;

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{Pod, Secret};
use operator_core::{Context as Core, Referenced, pods};

use self::probe::{credentials, probe, root_login};
use crate::client::Inspect;
use crate::model::etcd::{Endpoint, Etcd, Secrets, Spec, View};
use crate::model::{ByName, Engine, Record};
use crate::names::etcd::{CLIENT_PORT, DEFRAGMENT_ORDER};

impl Inspect for Etcd {
    async fn inspect(
        secrets: &Referenced<Secret>,
        spec: &Spec,
        record: &Record,
        running: &ByName<Pod>,
    ) -> View {
        let (secrets, unreadable) = read_secrets(secrets, spec).await;
        // Without its client certificate, the operator can ask no member.
        let credentials = credentials(&secrets, spec);
        let login = root_login(&secrets, spec);
        let endpoints: BTreeMap<_, _> = (running.iter())
            .filter_map(|(name, pod)| {
                let pin = Some((spec.host(name), pods::address(pod, CLIENT_PORT)?));
                let url = spec.client_url(name);
                Some((
                    name.clone(),
                    Endpoint {
                        url,
                        pin,
                        credentials: credentials.clone().ok()?,
                        login: login.clone(),
                    },
                ))
            })
            .collect();
        let answers = futures::future::join_all(endpoints.values().map(probe)).await;
        let (mut probes, mut lists) = (BTreeMap::new(), Vec::new());
        for (name, (probe, list)) in endpoints.keys().zip(answers) {
            probes.insert(name.clone(), probe);
            lists.extend(list);
        }

        let mut view = interpret::interpret(spec, record, running, probes, lists);
        view.detail.endpoints = endpoints;
        compare::run(spec, record, running, &mut view).await;
        let is_ordered = |pod: &Pod| Etcd::ORDERS.is_given(&pod.metadata, DEFRAGMENT_ORDER);
        let asked = running.iter().filter(|(_, pod)| is_ordered(pod));
        view.detail.to_defragment = asked.map(|(name, _)| name.clone()).collect();
        settings::add_secrets(&mut view, spec, record, secrets);
        view.detail.has_read_secrets = unreadable.is_none();
        view.access_problem = unreadable.or(view.access_problem.take());
        view.detail.logins = logins::read(spec, record, &view).await.unwrap_or_default();
        settings::await_logins(&mut view, spec, record, running);
        settings::add_quotas(&mut view, spec, running);
        view
    }

    fn has_source(spec: &Spec, record: &Record) -> bool {
        spec.config.import_from.is_some() && (record.members.is_empty() || record.is_importing())
    }

    async fn inspect_source(
        cx: &Core,
        secrets: &Referenced<Secret>,
        spec: &Spec,
        record: &Record,
        view: &mut View,
    ) {
        source::inspect(cx, secrets, spec, record, view).await;
    }
}

/// The cluster's Secrets, and the failure if one of them could not be asked for.
async fn read_secrets(cache: &Referenced<Secret>, spec: &Spec) -> (Secrets, Option<String>) {
    let (mut secrets, mut unreadable) = (Secrets::default(), None);
    for name in Secrets::names(spec) {
        match cache.get(&spec.key, &name).await {
            Ok(found) => secrets.0.extend(found.map(|secret| (name, secret))),
            Err(failure) => unreadable = Some(failure.to_string()),
        }
    }
    (secrets, unreadable)
}
