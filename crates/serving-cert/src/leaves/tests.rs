use std::sync::Arc;
use std::time::Duration;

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
        let secret: Option<_> = serde_json::from_value(self.secret.clone()).unwrap();
        let found = secret.map_or(Found::Absent, Found::of);
        Observed { settings: settings(self.flags), edition, found, least_pause: Duration::ZERO }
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
                self.mark(keep.signed_by.as_deref());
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
                self.mark(Some(issue.signer.name()));
                format!("{:?}{}", issue.fault, if issue.can_wait { ", in turn" } else { "" })
            }
        }
    }

    fn mark(&mut self, signer: Option<&str>) {
        let marks = self.request().marks.signed(signer).annotations();
        merge(&mut self.service["metadata"]["annotations"], &marks);
    }

    fn stored_names(&self) -> Vec<String> {
        self.observed().found.stored().unwrap().chain[0].dns_names().to_vec()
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
            world.annotate(
                api::EXTRA_NAMES,
                "shop.example.com., *.A.shop.example.com\nb.shop.example.com\n",
            )
        }),
        ("OtherKeyType", |world| world.annotate(api::KEY_TYPE, " ECDSA-p384\n")),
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
fn an_invalid_option_is_reported_and_stops_neither_a_renewal_nor_a_rotation() {
    let long = "x".repeat(250_000);
    let many = "a.shop.example.com,".repeat(10_000);
    for (name, value) in [
        (api::KEY_TYPE, "rsa2048"),
        (api::KEY_TYPE, &long),
        (api::EXTRA_NAMES, "a.bank.example.com"),
        (api::EXTRA_NAMES, &many),
        (api::INCLUDE_CA, "yes"),
        (api::INCLUDE_CA, &long),
    ] {
        let mut world = World::new();
        world.annotate(api::KEY_TYPE, "ecdsa-p384");
        world.annotate(api::EXTRA_NAMES, "a.shop.example.com");
        world.annotate(api::INCLUDE_CA, "true");
        world.reconcile();
        let names = world.stored_names();
        world.annotate(name, value);
        assert!(world.request().weight() < 17 << 10);
        assert_eq!(world.reconcile(), "InvalidAnnotation");

        world.now += 500 * DAY;
        assert_eq!([world.reconcile(), world.reconcile()], ["Due, in turn", "InvalidAnnotation"]);
        world.hand_over(false);
        assert_eq!(
            [world.reconcile(), world.reconcile()],
            ["OtherIssuer, in turn", "InvalidAnnotation"]
        );
        let observed = world.observed();
        let stored = observed.found.stored().unwrap();
        assert_eq!(stored.lag(&world.request(), &world.trust, world.now), Default::default());
        assert_eq!(
            (world.stored_names(), stored.chain[0].key_type()),
            (names, Some(KeyType::EcdsaP384))
        );
        assert!(!stored.ca_crt.is_empty());
    }
}

#[test]
fn a_name_that_is_no_longer_allowed_is_not_signed_again() {
    let mut world = World::new();
    let own = world.stored_names();
    world.annotate(api::EXTRA_NAMES, "a.shop.example.com");
    world.reconcile();
    world.flags = "";
    assert_eq!(world.reconcile(), "InvalidAnnotation");
    world.now += 500 * DAY;
    assert_eq!((world.reconcile().as_str(), world.stored_names()), ("Due, in turn", own));
}

#[test]
fn a_leaf_of_an_earlier_ca_waits_for_consent_and_then_for_the_new_root() {
    let mut world = World::new();
    world.annotate(api::INCLUDE_CA, "true");
    world.reconcile();
    let old = world.trust.bundle.clone().unwrap().pem;
    world.trust = Trust { awaits_restore: Some("Restore it".into()), ..trust_in(&root("new")) };
    world.trust.bundle.as_mut().unwrap().earlier = vec!["ca".into()];
    assert_eq!(world.reconcile(), "keep");
    assert_eq!(World { secret: Value::Null, ..world.clone() }.reconcile(), "CAUnavailable");

    (world.trust.awaits_restore, world.trust.hold_leaves) = (None, true);
    assert_eq!([world.reconcile(), world.reconcile()], ["amend", "hold"]);
    world.trust.hold_leaves = false;
    assert_eq!(world.reconcile(), "OtherIssuer, in turn");
    let new = world.trust.bundle.clone().unwrap().pem;
    assert_eq!(world.secret["data"]["ca.crt"], encoded(&(new + &old)));
}

#[test]
fn only_a_secret_that_was_made_for_this_very_service_is_offered_for_deletion() {
    let advises_deletion =
        |world: &World| world.plan().unwrap_err().message().to_lowercase().contains("delete");
    let mut world = World::new();
    world.edit(json!({ "immutable": true, "data": { "tls.key": "" } }));
    assert!(advises_deletion(&world));
    world.service["metadata"]["uid"] = "uid-2".into();
    assert!(!advises_deletion(&world));
    world.service["metadata"]["name"] = "copy".into();
    assert!(!advises_deletion(&world));
}

#[test]
fn little_is_kept_of_a_huge_service_or_secret() {
    let mut world = World::new();
    let chain = world.observed().found.stored().unwrap().chain[0].to_pem().repeat(1000);
    world.edit(json!({ "data": { "tls.crt": encoded(&chain) } }));
    (0..10_000).for_each(|number| world.edit_annotation(&format!("a{number}"), Some("b")));
    assert!(world.observed().found.stored().unwrap().meta.annotations.as_ref().unwrap().len() < 10);
    assert_eq!([world.reconcile(), world.reconcile()], ["Unreadable", "keep"]);

    let owner = json!({ "apiVersion": "v1", "kind": "Pod", "name": "a", "uid": "2" });
    world.edit(json!({ "metadata": { "ownerReferences": vec![owner; 1000] } }));
    assert_eq!(world.reconcile(), "TooLarge");

    for name in [api::SECRET_NAME.beta, api::SIGNED_BY.beta, api::ERROR.beta] {
        world.annotate(name, &"a".repeat(80_000));
    }
    assert!(world.request().weight() < 3 << 10);
    assert_eq!(world.reconcile(), "InvalidAnnotation");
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
