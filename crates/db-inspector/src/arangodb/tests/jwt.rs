//! Tests of the rotation of the JWT secret, against servers that each load the mounted files late.

use std::collections::{BTreeMap, BTreeSet};

use kube::ResourceExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use super::model::Model;
use super::secrets::put;
use crate::members::plan::plan;
use crate::members::plan::steps::Step;
use crate::model::arangodb::jwt::Loaded;
use crate::model::arangodb::keys::{sha256, value};
use crate::model::arangodb::{Call, Request};
use crate::names::arangodb::MEMBER_LABEL;
use crate::tests::simulation::Simulation;

/// What a server loads from the private copy as it is now.
fn files(model: &Model, has_folder: bool) -> Loaded {
    let hash = |key| value(model.secrets.get("db-keys"), key).map(sha256);
    let passive = hash("token-passive").filter(|_| has_folder);
    Loaded { active: hash("token").unwrap(), passive: passive.into_iter().collect() }
}

#[test]
fn no_member_ever_signs_with_a_secret_that_another_refuses() {
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut model =
            Model::formed(json!({ "image": "arangodb:3.12.10", "coordinators": { "count": 1 } }));
        let (mut servers, mut pods) = (BTreeMap::<String, (bool, Loaded)>::new(), BTreeSet::new());
        let mut wanted = Vec::new();
        for round in 0..150 {
            // The user changes their mind at any step, and sometimes goes back to an earlier secret.
            if round == 0 || round < 90 && random.random_bool(0.1) {
                wanted = vec![b'a' + random.random_range(0..3)];
                put(&mut model, "db-jwt", "token", &wanted);
            }
            for pod in model.pods.values().filter(|pod| pods.insert(pod.uid())) {
                let has_folder = json!(pod.spec).to_string().contains("jwt-secret-folder");
                servers.insert(
                    pod.labels()[MEMBER_LABEL].clone(),
                    (has_folder, files(&model, has_folder)),
                );
            }
            for (_, signer) in servers.values() {
                let accepts = |(_, other): &(bool, Loaded)| {
                    other.active == signer.active || other.passive.contains(&signer.active)
                };
                assert!(servers.values().all(accepts), "seed {seed}, round {round}");
            }
            let mut observed = model.observe();
            let answering = servers.iter().filter(|(name, _)| model.up.contains(*name));
            observed.view.detail.jwt_secrets =
                answering.map(|(name, (_, loaded))| (name.clone(), loaded.clone())).collect();
            let mut plan = plan(&observed, model.now);
            plan.steps.retain(|step| {
                let Step::RoutineCall(Call { to, request: Request::ReloadJwtSecrets }) = step
                else {
                    return true;
                };
                let (has_folder, loaded) = servers.get_mut(to).unwrap();
                if random.random_bool(0.6) {
                    *loaded = files(&model, *has_folder);
                }
                false
            });
            model.apply(plan, usize::MAX);
            model.tick(1);
        }
        assert!(servers.values().all(|(_, loaded)| loaded.is(&wanted, &wanted)), "seed {seed}");
    }
}

#[test]
fn a_token_that_arangod_would_refuse_is_not_rotated_in() {
    let mut model = Model::formed(json!({ "image": "arangodb:3.12.10" }));
    put(&mut model, "db-jwt", "token", &[b'x'; 65]);
    let plan = model.plan();
    assert!(plan.steps.is_empty() && plan.outcome.unwrap_err().message().contains("1 to 64 bytes"));
}

#[test]
fn a_copy_that_is_made_again_has_the_second_secret_that_the_pods_mount() {
    let mut model = Model::new(json!({ "image": "arangodb:3.12.10" }));
    model.settle();
    let token = value(model.secrets.get("db-jwt"), "token").unwrap().to_vec();
    put(&mut model, "db-keys", "token-passive", &token);
    model.settle();
    model.secrets.remove("db-keys");
    model.run(1, 1);
    assert_eq!(value(model.secrets.get("db-keys"), "token-passive"), Some(&token[..]));
}
