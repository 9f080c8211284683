use std::sync::Arc;

use jiff::Timestamp;
use operator_core::pki::{KeyType, PrivateKey};
use operator_core::{Failure, State, Verdict};
use serde_json::{Value, json};

use super::observe::{Found, Observed};
use super::plan::{Fault, Plan, plan};
use super::resources;
use super::spec::Request;
use super::status::Marks;
use crate::api;
use crate::fixtures::{DAY, key, merge, root, settings, start, trust_in};
use crate::requests::encoded;
use crate::trust::{Bundle, Edition, Trust};

/// A Service with a good Secret, until a test changes one thing.
#[derive(Clone)]
struct World {
    service: Value,
    secret: Value,
    trust: Trust,
    flags: &'static str,
    now: Timestamp,
}

impl World {
    fn new() -> Self {
        let service = json!({ "metadata": {
            "namespace": "shop", "name": "web", "uid": "uid-1", "annotations": { api::SECRET_NAME.beta: "web-tls" },
        }});
        let flags = "--allowed-dns-suffixes={namespace}.example.com";
        let mut world = Self {
            service,
            secret: Value::Null,
            trust: trust_in(&root("ca")),
            flags,
            now: start(),
        };
        assert_eq!(world.reconcile(), "Missing");
        world
    }

    fn request(&self) -> Request {
        Request::of(serde_json::from_value(self.service.clone()).unwrap()).unwrap()
    }

    fn observed(&self) -> Observed {
        let edition = Edition { number: 1, trust: Arc::new(self.trust.clone()) };
        let found = Found::of(serde_json::from_value(self.secret.clone()).unwrap());
        Observed { settings: settings(self.flags), edition, found }
    }

    fn plan(&self) -> Result<Plan, Failure> {
        plan(&self.request(), &self.observed(), self.now)
    }

    /// Carries out the plan, and names it.
    fn reconcile(&mut self) -> String {
        match self.plan() {
            Err(failure) => failure.reason().to_owned(),
            Ok(Plan::Rest(_)) => unreachable!("the Secret was read"),
            Ok(Plan::Keep(keep)) => {
                keep.amend.iter().for_each(|fields| merge(&mut self.secret, fields));
                if keep.amend.is_some() {
                    "amend"
                } else if keep.held {
                    "hold"
                } else {
                    "keep"
                }
                .to_owned()
            }
            Ok(Plan::Issue(issue)) => {
                let (observed, key) =
                    (self.observed(), PrivateKey::generate(issue.key_type).unwrap());
                let issued = resources::issued(
                    &self.request(),
                    observed.found.stored(),
                    &issue,
                    &key,
                    &self.trust,
                );
                merge(&mut self.secret, &issued.unwrap().1);
                format!("{:?}{}", issue.fault, if issue.can_wait { ", in turn" } else { "" })
            }
        }
    }

    fn annotate(&mut self, name: &str, value: &str) {
        self.service["metadata"]["annotations"][name] = value.into();
    }

    fn edit(&mut self, patch: Value) {
        merge(&mut self.secret, &patch);
    }

    fn edit_annotation(&mut self, name: &str, value: Option<&str>) {
        self.edit(json!({ "metadata": { "annotations": { name: value } } }));
    }

    /// Another CA signs, and the bundle holds both.
    fn hand_over(&mut self, hold_leaves: bool) {
        let new = root("new");
        let roots =
            [self.trust.bundle.take().unwrap().roots, vec![new.certificate().clone()]].concat();
        self.trust = Trust { bundle: Some(Bundle::new(roots)), hold_leaves, ..trust_in(&new) };
    }
}

type Case = (&'static str, fn(&mut World));

#[test]
fn each_fault_is_mended_in_one_write_that_keeps_what_is_the_users() {
    let cases: [Case; 18] = [
        ("keep", |_| ()),
        ("keep", |world| world.now += 450 * DAY),
        ("keep", |world| world.edit(json!({ "immutable": true }))),
        ("keep", |world| world.trust.signer = Err("broken".into())),
        ("amend", |world| world.edit_annotation(api::EXPIRY.alpha, Some("soon"))),
        ("amend", |world| world.edit_annotation(api::ORIGIN_NAME.beta, None)),
        ("amend", |world| {
            world.edit(json!({ "immutable": true, "metadata": { "ownerReferences": null } }))
        }),
        ("amend", |world| world.annotate(api::INCLUDE_CA, "True")),
        ("Unreadable", |world| world.edit(json!({ "data": { "tls.crt": encoded("junk") } }))),
        ("WrongKey", |world| {
            world.edit(json!({ "data": { "tls.key": encoded(&key().to_pem()) } }))
        }),
        ("EarlierService", |world| world.service["metadata"]["uid"] = "uid-2".into()),
        ("OtherNames", |world| world.service["spec"]["clusterIP"] = "None".into()),
        ("OtherNames", |world| {
            world.annotate(api::EXTRA_NAMES, "shop.example.com, *.A.shop.example.com")
        }),
        ("OtherKeyType", |world| world.annotate(api::KEY_TYPE, "ecdsa-p384")),
        ("OtherIssuer", |world| world.trust = trust_in(&root("ca"))),
        ("OtherIssuer, in turn", |world| world.hand_over(false)),
        ("Due, in turn", |world| world.now += 487 * DAY),
        ("Due", |world| world.now += 731 * DAY),
    ];
    for (row, (expected, change)) in cases.into_iter().enumerate() {
        let mut world = World::new();
        world.edit(
            json!({ "metadata": { "labels": { "team": "a" } }, "data": { "mine": encoded("x") } }),
        );
        change(&mut world);
        assert_eq!([world.reconcile(), world.reconcile()], [expected, "keep"], "row {row}");
        assert_eq!(world.secret["metadata"]["labels"]["team"], "a");
        assert_eq!(world.secret["data"]["mine"], encoded("x"));
        assert_eq!(world.secret["metadata"]["ownerReferences"].as_array().unwrap().len(), 1);
    }
}

#[test]
fn what_cannot_be_done_is_refused_with_its_cause() {
    let cases: [Case; 13] = [
        ("was not made for this Service", |world| {
            world.edit(json!({ "metadata": { "annotations": null } }))
        }),
        ("was not made for this Service", |world| {
            world.edit_annotation(api::ORIGIN_UID.beta, None)
        }),
        ("belongs to Service web", |world| {
            merge(&mut world.service, &json!({ "metadata": { "name": "b", "uid": "2" } }))
        }),
        ("immutable", |world| world.edit(json!({ "immutable": true, "data": { "tls.key": "" } }))),
        ("finalizer", |world| world.edit(json!({ "metadata": { "deletionTimestamp": start() } }))),
        ("secret-name: \"A/b\" is not", |world| world.annotate(api::SECRET_NAME.beta, "A/b")),
        ("key-type: \"dsa\" is not one of rsa-2048", |world| world.annotate(api::KEY_TYPE, "dsa")),
        ("include-ca: \"yes\"", |world| world.annotate(api::INCLUDE_CA, "yes")),
        ("names under shop.example.com", |world| {
            world.annotate(api::EXTRA_NAMES, "a.bank.example.com")
        }),
        ("names under shop.example.com", |world| {
            world.annotate(api::EXTRA_NAMES, "workshop.example.com")
        }),
        ("is not a DNS name", |world| world.annotate(api::EXTRA_NAMES, "a.*.shop.example.com")),
        ("the CA's own Secret", |world| world.flags = "--ca-namespace=shop --ca-secret=web-tls"),
        ("ca expired at", |world| world.now += 800 * DAY),
    ];
    for (expected, change) in cases {
        let mut world = World::new();
        change(&mut world);
        let failure = world.plan().unwrap_err();
        assert!(failure.message().contains(expected), "{expected}: {failure}");
    }
}

#[test]
fn a_working_leaf_waits_for_the_new_root_to_spread_unless_it_nears_its_end() {
    let mut world = World::new();
    world.annotate(api::INCLUDE_CA, "true");
    world.reconcile();
    world.hand_over(true);
    let lag = |world: &World| {
        world.observed().found.stored().unwrap().lag(&world.request(), &world.trust, world.now)
    };
    assert!(lag(&world).bundle, "a stale ca.crt holds up the rotation");
    assert_eq!([world.reconcile(), world.reconcile()], ["amend", "hold"]);
    assert!(!lag(&world).bundle && lag(&world).leaf);
    world.now += 700 * DAY;
    assert_eq!(world.reconcile(), "OtherIssuer");
}

#[test]
fn ca_crt_is_removed_only_if_we_put_it_there() {
    let mut world = World::new();
    world.edit(json!({ "data": { "ca.crt": encoded("theirs") } }));
    assert_eq!(world.reconcile(), "keep");
    for value in ["true", "false"] {
        world.annotate(api::INCLUDE_CA, value);
        assert_eq!([world.reconcile(), world.reconcile()], ["amend", "keep"]);
    }
    assert_eq!(world.secret["data"].get("ca.crt"), None);
}

#[test]
fn a_new_default_key_type_waits_for_the_renewal_and_a_capped_leaf_is_not_renewed() {
    let mut world = World::new();
    let mut observed = world.observed();
    Arc::make_mut(&mut observed.settings).options.key_type = KeyType::Rsa3072;
    assert!(matches!(plan(&world.request(), &observed, world.now), Ok(Plan::Keep(_))));
    world.now += 500 * DAY;
    let Ok(Plan::Issue(issue)) = plan(&world.request(), &observed, world.now) else {
        panic!("no renewal")
    };
    assert_eq!((issue.fault, issue.key_type), (Fault::Due, KeyType::Rsa3072));

    world.reconcile();
    world.now += 280 * DAY;
    assert_eq!(world.reconcile(), "keep");
}

#[test]
fn the_count_of_failures_stops_at_ten_and_success_clears_it() {
    let marks = |annotations: Value| {
        Marks::of(&serde_json::from_value(json!({ "annotations": annotations })).unwrap())
    };
    let verdict = |state| Verdict { state, reason: "Any", message: "quota".into(), failures: 1 };
    let after = |beta: &str, state| {
        marks(json!({ api::ERROR_COUNT.beta: beta, api::ERROR_COUNT.alpha: "7" }))
            .failed(&verdict(state))
            .failures
    };
    let counts = ["junk", "3", "", "10", "4294967295"].map(|beta| after(beta, State::Retrying));
    assert_eq!(counts, [1, 4, 8, 10, 10].map(Some));
    assert_eq!(after("1", State::Stalled), Some(10));

    let cleared =
        Marks::default().failed(&verdict(State::Stalled)).succeeded(Some("ca")).annotations();
    let set: Vec<_> =
        cleared.as_object().unwrap().iter().filter(|(_, value)| !value.is_null()).collect();
    assert_eq!((set.len(), &cleared[api::SIGNED_BY.alpha]), (2, &json!("ca")));
}
