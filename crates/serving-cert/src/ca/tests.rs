//! Plays the planner and its writes against objects in memory, on a clock of its own.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use operator_core::Failure;
use operator_core::pki::{Authority, Certificate, Leaf, Validity, bundle_pem};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::observe::{Census, Contents, Observed, Phase, Record};
use super::plan::{Step, plan};
use super::resources::{Place, write};
use super::survey::{Survey, Trace};
use crate::api;
use crate::fixtures::{DAY, MINUTE, key, merge, root, settings, start};
use crate::requests::encoded;
use crate::settings::Settings;
use crate::trust::{Bundle, Signer, Trust};

struct World {
    settings: Arc<Settings>,
    secret: Value,
    configmap: Value,
    in_force: Option<Arc<Trust>>,
    census: Census,
    survey: Survey,
    now: Timestamp,
}

impl World {
    fn empty(flags: &str) -> Self {
        let (secret, configmap, census) = Default::default();
        Self {
            settings: settings(flags),
            secret,
            configmap,
            census,
            in_force: None,
            survey: Survey::default(),
            now: start(),
        }
    }

    fn new() -> Self {
        let mut world = Self::empty("");
        assert_eq!(world.settle(), "CACreated Steady");
        world
    }

    fn observed(&self) -> Observed {
        let secret: Option<Secret> = serde_json::from_value(self.secret.clone()).unwrap();
        let configmap: Option<ConfigMap> = serde_json::from_value(self.configmap.clone()).unwrap();
        Observed {
            settings: self.settings.clone(),
            contents: Contents::of(secret.as_ref(), self.settings.options.ca_mode),
            secret: secret.map(|secret| secret.metadata),
            record: configmap.as_ref().and_then(Record::of),
            configmap: configmap.map(|configmap| configmap.metadata),
            in_force: self.in_force.clone(),
            census: self.census.clone(),
            survey: self.survey.clone(),
        }
    }

    /// One reconcile. Returns the reason of the Event, if it wrote.
    fn step(&mut self) -> Result<Option<&'static str>, Failure> {
        let observed = self.observed();
        let plan = plan(&observed, self.now)?;
        if let Some(trust) = plan.trust {
            let (signer, stored) =
                (trust.signer.as_ref().unwrap(), observed.record.clone().unwrap());
            assert!(
                Bundle::new(stored.roots).anchors(&signer.chain),
                "it signs ahead of the bundle"
            );
            self.in_force = Some(Arc::new(trust));
        }
        if let Step::Wait { until, .. } = plan.step {
            assert!(until > self.now, "it would spin");
        }
        Ok(write(&plan.step, &observed, self.now).unwrap().map(|write| {
            let object = if matches!(write.place, Place::Secret) {
                &mut self.secret
            } else {
                &mut self.configmap
            };
            merge(object, &write.fields);
            write.reason
        }))
    }

    /// Reconciles until it waits, and returns the reasons of its Events.
    fn settle(&mut self) -> String {
        (0..30).filter_map(|_| self.step().unwrap()).collect::<Vec<_>>().join(" ")
    }

    fn after(&mut self, span: Duration) -> String {
        self.now += span;
        self.settle()
    }

    fn order(&mut self, name: &str, value: &str) {
        self.secret["metadata"]["annotations"][name] = value.into();
    }

    fn store(&mut self, ca: &Authority) {
        self.secret["data"][api::TLS_CRT] = encoded(&ca.certificate().to_pem());
        self.secret["data"][api::TLS_KEY] = encoded(&ca.key().to_pem());
    }

    fn signer(&self) -> Signer {
        self.in_force.as_ref().unwrap().signer.clone().unwrap()
    }

    fn roots(&self) -> Vec<Certificate> {
        self.observed().record.unwrap().roots
    }

    /// Loses the Secret and the ConfigMap, and leaves a trace of the CA in a namespace.
    fn lose_all(&mut self) -> Signer {
        let lost = self.signer();
        (self.secret, self.configmap, self.in_force) = Default::default();
        self.survey.traces.extend(Trace::of(lost.name(), &lost.chain, "a Secret".into()));
        lost
    }

    fn consent(&mut self, name: &str) {
        Arc::make_mut(&mut self.settings).options.replace_lost_ca = Some(name.to_owned());
    }

    /// Whether an object that held only `root` still does, once it has been given the bundle.
    fn keeps(&self, root: &Certificate) -> bool {
        let bundle = self.observed().record.unwrap().bundle();
        bundle.replacing(root.to_pem().as_bytes()).contains(&root.to_pem())
    }

    fn issue(&self) -> Vec<Certificate> {
        let signer = self.signer();
        let leaf = signer
            .authority
            .issue(&Leaf::default(), &key(), Validity::starting(self.now, DAY))
            .unwrap();
        [vec![leaf], signer.chain].concat()
    }
}

const ROTATION: &str = "Reissuing ServiceCARotated Steady";

#[test]
fn a_scheduled_rotation_publishes_then_switches_then_retires() {
    let mut world = World::new();
    let first = world.signer();
    assert_eq!(world.after(394 * DAY), "");

    world.census.stale_target = Some("a target".into());
    assert_eq!(world.after(DAY), "RotationStarted Publishing");
    assert_eq!(world.after(59 * MINUTE), "");
    assert_eq!(world.after(MINUTE), "Propagating", "a target that refuses stops blocking");
    assert_eq!(
        (world.after(9 * MINUTE), world.signer(), world.roots().len()),
        (String::new(), first.clone(), 2)
    );
    assert_eq!(world.after(MINUTE), ROTATION);

    let [cross, old] = &world.signer().chain[..] else {
        panic!("the chain is not a cross and a root")
    };
    assert!(cross.has_identity_of(world.signer().certificate()) && old == first.certificate());
    let keys: Vec<_> = world.secret["data"].as_object().unwrap().keys().collect();
    assert_eq!(keys.len(), 4, "{keys:?}");

    world.now = first.ends;
    assert_eq!(world.step(), Ok(Some("Steady")));
    world.step().unwrap();
    assert_eq!(world.signer().chain, [world.signer().certificate().clone()]);
}

#[test]
fn each_reason_rotates_once_and_the_chain_reaches_every_kept_root() {
    let mut world = World::new();
    for reason in ["a", "b", "c", "d", "e", "f"] {
        world.order(api::FORCE_ROTATION, reason);
        assert_eq!(world.settle(), "RotationStarted Publishing Propagating");
        world.after(10 * MINUTE);
        world.after(10 * MINUTE);
        assert_eq!(world.after(DAY), "");
        let chain = world.issue();
        assert!(world.roots().into_iter().all(|root| Bundle::new(vec![root]).anchors(&chain)));
    }
    assert_eq!((world.roots().len(), world.signer().chain.len()), (5, 5));
}

#[test]
fn a_revoked_root_goes_with_all_older_ones_even_if_a_leaf_cannot_follow() {
    let mut world = World::new();
    world.order(api::FORCE_ROTATION, "a");
    world.settle();
    world.after(10 * MINUTE);
    let (revoked, stolen) = (world.signer().name().to_owned(), world.issue());

    world.order(api::REVOKE, "another");
    assert_eq!(world.settle(), "");
    assert!(plan(&world.observed(), world.now).unwrap().ignored.unwrap().contains(&revoked));

    world.census.old_leaf = Some("an immutable Secret".into());
    world.order(api::REVOKE, &revoked);
    world.settle();
    assert_eq!(world.after(10 * MINUTE), "Reissuing ServiceCARotated");
    world.order(api::FORCE_ROTATION, "b");
    assert_eq!((world.after(59 * MINUTE), world.signer().chain.len()), (String::new(), 1));
    assert_eq!(world.after(MINUTE), "Retiring", "the other servers need time to reload");
    assert!(world.after(10 * MINUTE).starts_with("Steady RotationStarted"));
    assert!(!Bundle::new(world.roots()).anchors(&stolen));
}

#[test]
fn a_lost_key_is_replaced_and_its_root_stays_until_no_leaf_needs_it() {
    let mut world = World::new();
    let lost = world.signer();
    (world.secret, world.census.old_leaf) = (Value::Null, Some("a Service".into()));
    assert_eq!(world.settle(), "CAReplaced Publishing Propagating");
    assert_eq!(world.signer(), lost);
    assert_eq!(world.after(10 * MINUTE), "Reissuing");
    assert_eq!([world.after(59 * MINUTE), world.after(MINUTE)], ["", "Steady"]);
    assert_eq!((world.after(30 * DAY), world.roots().len()), (String::new(), 2));
    world.census.old_leaf = None;
    assert_eq!([world.settle(), world.after(10 * MINUTE)], ["Retiring", "Steady"]);
    assert_eq!(world.roots(), world.signer().chain);
}

#[test]
fn a_lingering_root_can_be_revoked_in_any_phase_whatever_a_leaf_needs() {
    for flags in ["", "--ca-mode=external"] {
        for steps_before in 0..4 {
            let mut world = World::empty(flags);
            world.store(&root(&format!("{}1", api::SIGNER_PREFIX)));
            world.settle();
            let lost = world.signer();
            world.now += DAY;
            world.census.old_leaf = Some("an immutable Secret".into());
            world.store(&root(&format!("{}2", api::SIGNER_PREFIX)));
            world.settle();
            (0..steps_before).for_each(|_| drop(world.after(60 * MINUTE)));
            assert!(world.keeps(lost.certificate()));

            world.order(api::REVOKE, lost.name());
            (0..3).for_each(|_| drop(world.after(60 * MINUTE)));
            assert_eq!(world.roots(), world.signer().chain, "{flags} {steps_before}");
            assert_eq!(plan(&world.observed(), world.now).unwrap().ignored, None);
        }
    }
}

#[test]
fn revoking_a_root_that_an_older_backup_vouches_for_takes_a_new_ca() {
    let mut world = World::new();
    let (backup, old) = (world.secret.clone(), world.signer());
    world.after(400 * DAY);
    world.after(10 * MINUTE);
    let (leaked, stolen) = (world.signer(), world.issue());
    world.secret = backup;
    world.order(api::REVOKE, leaked.name());
    (0..5).for_each(|_| drop(world.after(10 * MINUTE)));
    assert!(!Bundle::new(world.roots()).anchors(&stolen) && !world.keeps(old.certificate()));
}

#[test]
fn a_restored_cluster_waits_for_its_ca_or_for_consent_that_names_it() {
    let mut world = World::new();
    let lost = world.lose_all();
    world.consent("another");
    assert_eq!(world.step().unwrap_err().reason(), "CAMissing");
    (world.survey.others_wait, world.survey.traces[0].cluster_wide) = (true, true);
    let failure = world.step().unwrap_err();
    let place = |text| failure.message().find(text).unwrap();
    assert!(place("a restore") < place("set replaceLostCa") && failure.message().len() < 1000);

    world.consent(lost.name());
    world.census.old_leaf = Some("a webhook's Service".into());
    assert_eq!(world.settle(), "CAReplaced Publishing Propagating");
    assert!(!world.roots().contains(lost.certificate()), "a tenant's copy reaches every client");
    assert_eq!([world.after(10 * MINUTE), world.after(DAY)], ["Reissuing", "Steady"]);
    world.census.old_leaf = None;
    assert_eq!(world.settle(), "Retiring");
    assert!(world.keeps(lost.certificate()));
    assert_eq!(world.after(10 * MINUTE), "Steady");
    assert!(!world.keeps(lost.certificate()));
}

#[test]
fn a_trace_in_one_namespace_keeps_no_other_waiting_and_loses_nothing() {
    for restores in [true, false] {
        let mut world = World::new();
        let backup = world.secret.clone();
        let lost = world.lose_all();
        world.survey.others_wait = true;
        assert_eq!(world.settle(), "CACreated Steady");
        world.order(api::FORCE_ROTATION, "a");
        world.settle();
        assert_eq!(world.after(10 * MINUTE), ROTATION);
        let awaits = |world: &World| world.in_force.as_ref().unwrap().awaits_restore.is_some();
        assert!(awaits(&world) && world.keeps(lost.certificate()));

        if restores {
            world.secret = backup;
        } else {
            world.consent(lost.name());
        }
        assert!(world.settle().ends_with("Publishing Propagating") && !awaits(&world));
        assert_eq!(
            [world.after(10 * MINUTE), world.after(10 * MINUTE)],
            ["Reissuing Retiring", "Steady"]
        );
        assert_eq!((world.signer() == lost, world.keeps(lost.certificate())), (restores, restores));
    }
}

#[test]
fn an_expired_ca_is_replaced_without_a_wait() {
    let mut world = World::new();
    (world.in_force, world.census.stale_target) = (None, Some("a target".into()));
    assert!(world.after(800 * DAY).contains("ServiceCARotated"));
    assert_eq!(world.roots(), world.signer().chain);
    assert!(world.now < world.signer().ends);
}

#[test]
fn a_damaged_or_foreign_ca_is_never_replaced() {
    let mut world = World::new();
    world.secret["data"][api::TLS_KEY] = encoded(&key().to_pem());
    assert!(
        world.step().unwrap_err().message().contains("tls.key: the private key does not match")
    );
    world.store(&root("Example Corp"));
    assert!(world.step().unwrap_err().message().contains("set caMode to external"));
}

#[test]
fn a_root_pasted_into_the_configmap_reaches_no_client() {
    let mut world = World::new();
    let roots = world.roots();
    world.configmap["data"][api::CA_BUNDLE_CRT] = root("pasted").certificate().to_pem().into();
    assert_eq!((world.settle(), world.roots()), ("Steady".into(), roots));
}

#[test]
fn a_ca_that_openshift_rotated_is_adopted_with_its_chain() {
    let name = format!("{}1", api::SIGNER_PREFIX);
    let (old, new) = (root(&name), root(&name));
    let (forward, backward) =
        (old.cross_sign(new.certificate()).unwrap(), new.cross_sign(old.certificate()).unwrap());
    let bundle = bundle_pem([new.certificate(), &backward]);
    let mut world = World::empty("");
    world.store(&new);
    merge(
        &mut world.secret["data"],
        &json!({ api::CA_BUNDLE_CRT: encoded(&bundle), api::INTERMEDIATE_CRT: encoded(&forward.to_pem()) }),
    );
    world.configmap = json!({ "data": { api::CA_BUNDLE_CRT: bundle } });
    assert_eq!(
        (world.settle(), world.signer().chain),
        (String::new(), vec![new.certificate().clone(), forward])
    );

    world.order(api::FORCE_ROTATION, "a");
    world.settle();
    assert_eq!(world.after(10 * MINUTE), ROTATION);
    assert_eq!(world.signer().chain.last(), Some(new.certificate()));
}

#[test]
fn an_external_ca_is_followed_and_never_written() {
    let mut world = World::empty("--ca-mode=external");
    assert_eq!(world.step().unwrap_err().reason(), "CAMissing");
    world.store(&root("first"));
    world.order(api::FORCE_ROTATION, "a");
    assert_eq!([world.settle(), world.after(700 * DAY)], ["Steady", ""]);

    world.store(&root("second"));
    assert_eq!(
        (world.settle().as_str(), world.signer().name()),
        ("Publishing Propagating", "first")
    );
    assert_eq!(
        (world.after(10 * MINUTE).as_str(), world.signer().name()),
        ("Reissuing Retiring", "second")
    );
    assert_eq!((world.after(10 * MINUTE).as_str(), world.roots().len()), ("Steady", 1));
    world.now += 100 * DAY;
    assert!(world.step().unwrap_err().message().contains("second expired at"));
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    /// Restarts, orders, pauses and a deleted ConfigMap, between any two writes.
    #[test]
    fn in_any_history_old_and_new_leaves_verify_under_old_and_new_bundles(events in prop::collection::vec(0..8_u8, 60)) {
        let mut world = World::new();
        let (first_leaf, first_bundle) = (world.issue(), Bundle::new(world.roots()));
        let mut orders = 0;
        for event in events {
            match event {
                0 => world.in_force = None,
                1 if orders < 3 => {
                    orders += 1;
                    world.order(api::FORCE_ROTATION, &orders.to_string());
                }
                2 if world.now.as_second() % 7 == 0 => world.configmap = Value::Null,
                3 | 4 => world.now += 11 * MINUTE,
                _ => {}
            }
            world.step().unwrap();
            if let Some(bundle) = world.in_force.as_ref().and_then(|trust| trust.bundle.as_ref()) {
                prop_assert!(first_bundle.anchors(&world.issue()) && bundle.anchors(&first_leaf));
            }
        }
        (0..4).for_each(|_| drop(world.after(11 * MINUTE)));
        prop_assert_eq!(world.observed().record.unwrap().phase, Phase::Steady);
        prop_assert!(world.roots().len() <= orders + 1);
    }
}
