//! Asks every etcd member for its state, and the leader for the list of members.

pub mod compare;
pub mod faults;
pub mod interpret;
mod logins;
pub mod settings;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::core::v1::{Pod, Secret};
use operator_core::{Referenced, pods};

use self::interpret::{Probe, proves_quorum};
use crate::client::Inspect;
use crate::client::etcd::{Connection, Error, UNAVAILABLE};
use crate::model::etcd::{Credentials, Endpoint, Etcd, Login, MemberList, Secrets, Spec, View};
use crate::model::{ByName, Engine, Record};
use crate::names::etcd::{CLIENT_PORT, DEFRAGMENT_ORDER, ROOT, Side};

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
        let login = spec.config.auth.as_ref().map(|auth| {
            let password =
                auth.users.get(ROOT).and_then(|root| secrets.password(&root.password).ok());
            Login::root(secrets.token_key(&spec.key, auth).ok().as_ref(), password)
        });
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
        settings::await_logins(&mut view, spec, record);
        settings::add_quotas(&mut view, spec, running);
        view
    }
}

async fn probe(endpoint: &Endpoint) -> (Probe, Option<MemberList>) {
    let ask = async |connection: Connection| {
        let mut status = connection.status().await?;
        if status.leader.is_none() {
            let refusal = Error::Refused { code: UNAVAILABLE, message: "it has no leader".into() };
            return Ok((status, Err(refusal), None));
        }
        let read = if status.is_learner { Ok(()) } else { connection.prove_quorum().await };
        if !proves_quorum(&read) || status.leader.as_ref() != Some(&status.header.member_id) {
            return Ok((status, read, None));
        }
        // The status is read again, because only after the linearizable read does its revision cover all that was
        // committed.
        status = connection.status().await?;
        Ok::<_, Error>(match connection.members().await {
            Err(error) if error.wants_login() => (status, Err(error), None),
            list => (status, read, list.ok()),
        })
    };
    match async { ask(endpoint.connect()?).await }.await {
        Ok((status, read, list)) => (Ok((status, read)), list),
        Err(error) => (Err(error), None),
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

fn credentials(secrets: &Secrets, spec: &Spec) -> Result<Option<Arc<Credentials>>, String> {
    let Some(name) = spec.secret(Side::Client) else { return Ok(None) };
    let [authority, certificate, key] = secrets.pems(name, Side::Client)?;
    let identity = [certificate, key].join(&b'\n');
    Ok(Some(Arc::new(Credentials { authority: authority.into(), identity })))
}
