//! Tests of issuing and rotating certificates.

use std::time::Duration;

use jiff::Timestamp;
use operator_core::pki::{Authority, CaStep};
use serde_json::json;

use crate::cluster::plan::{Step, tls};
use crate::model::tls::{Authorities, Tls};
use crate::tests::fixtures::{Cluster, authority, bundle, from, issue, server_certificate, start};

const DAY: Duration = Duration::from_hours(24);

/// Applies the steps for `now` until there are none, and counts the certificates issued.
fn settle(cluster: &mut Cluster, cas: &mut Vec<Authority>, now: Timestamp) -> usize {
    let mut issued = 0;
    for _ in 0..10 {
        let Some(step) = tls::steps(&cluster.spec(), &cluster.seen, now).unwrap().pop() else {
            return issued;
        };
        let tls = &mut cluster.seen.tls;
        let mut new = |lifetime| {
            cas.push(authority(now, lifetime));
            cas.last().unwrap().certificate().clone()
        };
        let old = tls.authorities.clone().map(Result::unwrap);
        let authorities = match (step, old) {
            (Step::Ca(CaStep::Create(life)), None) => {
                Authorities { signer: new(life), next: None, previous: None }
            }
            (Step::Ca(CaStep::AddNext(life)), Some(old)) => {
                Authorities { next: Some(new(life)), ..old }
            }
            (Step::Ca(CaStep::Promote), Some(old)) => {
                Authorities { signer: old.next.unwrap(), next: None, previous: Some(old.signer) }
            }
            (Step::Ca(CaStep::DropPrevious), Some(old)) => Authorities { previous: None, ..old },
            (Step::Publish(certificates), Some(old)) => {
                tls.bundle = Some(Ok(bundle(certificates)));
                old
            }
            (Step::Issue(wanted), Some(old)) => {
                let ca = cas.iter().find(|ca| *ca.certificate() == old.signer).unwrap();
                tls.server = Some(Ok(issue(ca, &wanted, now)));
                issued += 1;
                old
            }
            (step, _) => panic!("{step}"),
        };
        tls.authorities = Some(Ok(authorities));
    }
    panic!("the steps do not end");
}

fn fresh() -> (Cluster, Vec<Authority>) {
    let (mut cluster, mut cas) = (Cluster::new(), Vec::new());
    cluster.vault.spec.tls = from(json!({ "generated": { "caDuration": "365d" } }));
    cluster.seen.tls = Tls::default();
    settle(&mut cluster, &mut cas, start());
    (cluster, cas)
}

#[test]
fn for_years_last_weeks_bundle_verifies_todays_certificate() {
    let (mut cluster, mut cas) = fresh();
    let (mut bundles, mut issued) = (Vec::new(), 0);
    for day in 0..1500 {
        let now = start() + DAY * day;
        issued += settle(&mut cluster, &mut cas, now);
        bundles.push(cluster.seen.tls.bundle.clone().unwrap().unwrap().certificates);
        let leaf = cluster.seen.tls.certificate().unwrap();
        let trusted = &bundles[bundles.len().saturating_sub(8)];
        assert!(leaf.is_valid_at(now + DAY * 7), "day {day}");
        assert!(trusted.iter().any(|ca| leaf.is_signed_by(ca) && ca.is_valid_at(now)), "day {day}");
    }
    assert!(cas.len() >= 5 && (25..40).contains(&issued), "{} CAs, {issued} leaves", cas.len());
    assert!(bundles.iter().all(|bundle| bundle.len() <= 2));
}

#[test]
fn certificates_recover_from_any_time_without_the_operator() {
    for (before, after) in [(0, 100), (0, 400), (250, 400), (250, 5000)] {
        let (mut cluster, mut cas) = fresh();
        settle(&mut cluster, &mut cas, start() + DAY * before);
        let now = start() + DAY * after;
        settle(&mut cluster, &mut cas, now);
        assert!(
            cluster.seen.tls.certificate().unwrap().is_valid_at(now + DAY),
            "{before}, {after}"
        );
    }
}

#[test]
fn a_renewal_lasts_until_every_pod_serves_the_new_certificate() {
    let mut cluster = Cluster::running(0);
    let stored = cluster.seen.tls.certificate().unwrap().clone();
    let old = authority(start(), DAY).certificate().clone();
    cluster.node(0).certificate = Some(stored.clone());
    cluster.node(2).certificate = Some(old.clone());
    let outcome = cluster.plan().outcome.unwrap();
    assert_eq!(outcome.reason(), "ReloadingCertificate");
    assert!(outcome.message().contains("pod v-2"), "{}", outcome.message());
    assert_eq!(cluster.seen.certificate_end(), Some(old.not_after()));

    let mut upgraded = cluster.clone();
    upgraded.upgrade("2.0.4");
    assert_eq!(upgraded.next(), "replace pod v-2");

    cluster.node(2).certificate = Some(stored.clone());
    assert_eq!(cluster.next(), "Running");
    assert_eq!(cluster.seen.certificate_end(), Some(stored.not_after()));
}

#[test]
fn a_supplied_certificate_is_checked_and_never_written() {
    let mut cluster = Cluster::new();
    cluster.vault.spec.tls = from(json!({ "static": { "serverSecret": "own" } }));
    let late = start() + DAY * 100;
    assert_eq!(tls::steps(&cluster.spec(), &cluster.seen, late), Ok(vec![]));
    assert!(
        tls::mount(&cluster.spec(), &cluster.seen, late)
            .unwrap_err()
            .message()
            .contains("ended at")
    );
    cluster.vault.metadata.namespace = Some("other".into());
    let refusal = tls::mount(&cluster.spec(), &cluster.seen, start()).unwrap_err();
    assert!(refusal.message().contains("does not cover v.other.svc"), "{refusal}");
}

#[test]
fn the_default_secret_name_means_a_supplied_certificate_only_if_someone_else_made_it() {
    let mut cluster = Cluster::new();
    let named = json!({ "static": { "serverSecret": cluster.spec().names.server_secret() } });
    for (tls, is_foreign, expected) in
        [(json!({}), true, false), (named.clone(), false, false), (named, true, true)]
    {
        cluster.vault.spec.tls = from(tls);
        cluster.seen.tls.server_is_foreign = is_foreign;
        assert_eq!(tls::is_supplied(&cluster.spec(), &cluster.seen), expected);
    }
}

#[test]
fn a_server_secret_with_its_ca_needs_no_client_secret_and_the_old_ca_stays_until_the_pods_have_moved()
 {
    let mut cluster = Cluster::running(0);
    let old = cluster.seen.tls.bundle.clone().unwrap().unwrap().certificates;
    let issuer = authority(start(), DAY * 365);
    let pair = issue(&issuer, &server_certificate(&cluster.spec()), start());
    let new = vec![issuer.certificate().clone()];
    cluster.vault.spec.tls = from(json!({ "static": { "serverSecret": "from-cert-manager" } }));
    cluster.seen.tls.server = Some(Ok(pair.clone()));
    cluster.seen.tls.issuers = Some(new.clone());
    let steps = |cluster: &Cluster| tls::steps(&cluster.spec(), &cluster.seen, start()).unwrap();
    let both = [new.clone(), old].concat();
    assert_eq!(steps(&cluster), [Step::Publish(both.clone())]);
    cluster.seen.tls.bundle = Some(Ok(bundle(both)));
    assert_eq!(steps(&cluster), []);
    cluster
        .seen
        .nodes
        .iter_mut()
        .for_each(|node| node.certificate = Some(pair.certificate.clone()));
    assert_eq!(steps(&cluster), [Step::Publish(new)]);
    cluster.seen.tls.client_is_foreign = true;
    assert_eq!(steps(&cluster), []);
}
