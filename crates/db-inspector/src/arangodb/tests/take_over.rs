//! Tests of the decisions in a take-over from kube-arangodb.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::model::{Model, key};
use crate::members::plan::plan;
use crate::members::plan::steps::{Plan, Step};
use crate::model::Inherited;
use crate::model::arangodb::predecessor::Predecessor;
use crate::model::arangodb::{Call, Role, role};
use crate::names::arangodb::MEMBER_LABEL;
use crate::tests::simulation::Simulation;

const ORDER: &str = "db-inspector.deckhand/take-over";

/// A healthy cluster, and its objects as kube-arangodb would have made them.
struct Scene {
    model: Model,
    found: Predecessor,
}

impl Scene {
    fn ordered() -> Self {
        let mut model = Model::formed(json!({}));
        model.resource().annotations_mut().insert(ORDER.into(), "true".into());
        let mut found = Predecessor::default();
        for (name, pod) in &model.pods {
            let mut pod = Pod::clone(pod);
            pod.metadata.name = Some(format!("old-{name}"));
            pod.metadata.annotations = None;
            pod.metadata.finalizers = Some(vec!["database.arangodb.com/graceful-shutdown".into()]);
            pod.spec.as_mut().unwrap().security_context = None;
            // The servers of the Community Edition read their JWT secret from one file.
            command(&mut pod).retain(|argument| !argument.contains("jwt-secret-folder"));
            found.pods.insert(pod.name_any(), Arc::new(pod));
        }
        found.claims = model.claims.clone();
        for claim in found.claims.values_mut().map(Arc::make_mut) {
            claim.metadata.annotations = None;
            let finalizers =
                ["pvc.database.arangodb.com/member-exists", "kubernetes.io/pvc-protection"];
            claim.metadata.finalizers = Some(finalizers.map(Into::into).into());
        }
        Self { model, found }
    }

    fn plan(&self) -> Plan<Call> {
        let mut model = self.model.clone();
        let mut view = model.observe().view;
        view.detail.predecessor = Some(self.found.clone());
        model.resource().status = None;
        let mut observed = model.observe();
        observed.view = view;
        plan(&observed, model.now)
    }

    fn first(&self, role: Role) -> String {
        self.model.members(role).remove(0)
    }

    fn old_pod(&mut self, role: Role) -> &mut Pod {
        let name = format!("old-{}", role::pod_name(&key(), &self.first(role)));
        Arc::make_mut(self.found.pods.get_mut(&name).unwrap())
    }

    /// Performs the first write of the plan, as if the operator died after it. Returns whether there was one.
    fn write_once(&mut self) -> bool {
        let plan = self.plan();
        assert!(plan.leaves_status && plan.record.is_none() && plan.shared.is_none());
        let (metadata, patch) = match plan.steps.into_iter().next() {
            Some(Step::PatchClaim(claim, patch)) => (
                &mut Arc::make_mut(self.found.claims.get_mut(&claim.name_any()).unwrap()).metadata,
                patch,
            ),
            Some(Step::PatchPod(pod, patch)) => {
                assert!(self.found.claims.values().all(|claim| claim.finalizers().len() == 1));
                (
                    &mut Arc::make_mut(self.found.pods.get_mut(&pod.name_any()).unwrap()).metadata,
                    patch,
                )
            }
            Some(step) => panic!("nothing asked to {step}"),
            None => return false,
        };
        let mut changed = json!(metadata);
        let patch = operator_core::text::without_nulls(patch["metadata"].clone());
        for field in ["annotations", "finalizers"] {
            changed[field] = patch[field].clone();
        }
        *metadata = serde_json::from_value(changed).unwrap();
        true
    }
}

fn command(pod: &mut Pod) -> &mut Vec<String> {
    pod.spec.as_mut().unwrap().containers[0].command.as_mut().unwrap()
}

#[test]
fn nothing_is_written_while_anything_is_in_the_way() {
    type Spoil = fn(&mut Scene);
    let cases: [(&str, Spoil); 12] = [
        ("take-over=true. Nothing else", |scene| scene.model.resource().annotations_mut().clear()),
        ("Pod theirs still runs", |scene| scene.found.operator_pod = Some("theirs".into())),
        ("ActiveFailover", |scene| scene.model.set(json!({ "mode": "ActiveFailover" }))),
        ("is paused", |scene| {
            let annotations = scene.model.resource().annotations_mut();
            annotations.insert("deployment.arangodb.com/maintenance".into(), "true".into());
        }),
        ("is not healthy", |scene| scene.model.slow = [scene.first(Role::DbServer)].into()),
        ("has no Pod", |scene| {
            let name = scene.old_pod(Role::Agent).name_any();
            scene.found.pods.remove(&name);
        }),
        ("the cluster counts", |scene| {
            let name = scene.old_pod(Role::DbServer).name_any();
            scene.found.pods.remove(&name);
            scene.found.claims.remove(&role::claim_name(&key(), &scene.first(Role::DbServer)));
        }),
        ("is not the one Pod", |scene| {
            scene
                .old_pod(Role::Coordinator)
                .labels_mut()
                .insert(MEMBER_LABEL.into(), "GWAY-1".into());
        }),
        ("is not the one Pod", |scene| {
            let twin = Arc::new(scene.old_pod(Role::Coordinator).clone());
            scene.found.pods.insert("twin".into(), twin);
        }),
        ("communicationMethod", |scene| {
            command(scene.old_pod(Role::Agent))
                .insert(0, "--agency.my-address=tcp://10.0.0.1:8529".into());
        }),
        ("rotating the JWT secret", |scene| {
            command(scene.old_pod(Role::Agent)).push("--server.jwt-secret-folder=/secrets".into());
        }),
        ("spec.rocksdb.encryption", |scene| {
            command(scene.old_pod(Role::DbServer)).push("--rocksdb.encryption-keyfile=/key".into());
        }),
    ];
    for (words, spoil) in cases {
        let mut scene = Scene::ordered();
        spoil(&mut scene);
        let plan = scene.plan();
        let message = plan.outcome.err().map(|failure| failure.message().to_owned());
        assert!(message.as_ref().is_some_and(|text| text.contains(words)), "{words}: {message:?}");
        assert!(plan.leaves_status && plan.steps.is_empty() && plan.finalizer.is_none());
    }
}

#[test]
fn only_what_kube_arangodb_made_is_adopted_and_keys_lose_their_owner() {
    let mut scene = Scene::ordered();
    let owner = json!([{ "apiVersion": "v1", "kind": "ArangoDeployment", "name": "db", "uid": "resource" }]);
    let object = |name: &str, owners: &Value| json!({ "metadata": { "name": name, "ownerReferences": owners } });
    scene.found.others = vec![
        Inherited::Secret(serde_json::from_value(object("db-jwt", &owner)).unwrap()),
        Inherited::Secret(serde_json::from_value(object("db-root-password", &json!([]))).unwrap()),
        Inherited::Service(serde_json::from_value(object("db", &owner)).unwrap()),
    ];
    let adopted = scene.plan().steps.into_iter().filter_map(|step| match step {
        Step::Adopt(object, patch) => {
            Some((object.name().to_owned(), patch["metadata"]["ownerReferences"].is_null()))
        }
        _ => None,
    });
    assert_eq!(Vec::from_iter(adopted), [("db-jwt".into(), true), ("db".into(), false)]);
}

#[test]
fn a_member_gets_its_new_pod_only_when_the_old_one_has_gone() {
    let mut scene = Scene::ordered();
    while scene.write_once() {}
    let (agent, old) = (scene.first(Role::Agent), scene.old_pod(Role::Agent).name_any());
    let Scene { mut model, found } = scene;
    (model.pods, model.claims) = (found.pods, found.claims);
    model.resource().status = None;
    model.reconcile(1);
    let members = model.record().members;
    assert!(members.len() == 9 && members.iter().all(|member| member.inherited_pod.is_some()));

    let new_pods = |model: &mut Model| -> Vec<Pod> {
        let steps = model.plan().steps.into_iter();
        let pods = steps
            .filter_map(|step| if let Step::CreatePod(pod) = step { Some(*pod) } else { None });
        pods.filter(|pod| pod.labels().contains_key(MEMBER_LABEL)).collect()
    };
    assert_eq!(new_pods(&mut model), []);
    model.pods.remove(&old);
    let [pod] = &new_pods(&mut model)[..] else { panic!("one Pod is due") };
    assert_eq!(pod.name_any(), role::pod_name(&key(), &agent));
    assert_eq!(json!(pod.spec)["securityContext"]["runAsUser"], 0);
}
