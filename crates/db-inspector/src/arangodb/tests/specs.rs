//! Tests of the validation of an `ArangoDeployment`, and of the Pods and Services that are built from it.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::model::key;
use crate::flags::Flags;
use crate::frontend::FrontEnd;
use crate::model::arangodb::{ArangoDb, Role, Spec, View, role, versions};
use crate::model::{ByName, Inputs, Member, Record};
use crate::resources::Builders;
use crate::tests::simulation::flags;

fn accept(spec: &Value) -> Result<Spec, String> {
    ArangoDb::accept(&key(), spec, &Record::default(), &flags())
}

fn member(id: &str) -> Member {
    let group = Role::of(id).group().into();
    Member { name: id.into(), group, image: "arangodb:3.12.2".into(), ..Member::default() }
}

fn pod(spec: &Value, id: &str) -> Value {
    let record = Record { members: vec![member("AGNT-1"), member("AGNT-2")], ..Record::default() };
    json!(ArangoDb::pod(&accept(spec).unwrap(), &record, &View::default(), &member(id)).spec)
}

#[test]
fn a_refusal_names_the_field() {
    for (spec, field) in [
        (json!({ "mode": "ActiveFailover" }), "spec.mode"),
        (json!({ "storageEngine": "MMFiles" }), "spec.storageEngine"),
        (json!({ "restoreFrom": "backup" }), "spec.restoreFrom"),
        (json!({ "environment": "Production" }), "spec.image"),
        (
            json!({ "environment": "Production", "image": "a", "agents": { "count": 1 } }),
            "spec.agents.count",
        ),
        (json!({ "dbservers": { "count": 1 } }), "spec.dbservers.count"),
        (json!({ "dbservers": { "count": 5, "maxCount": 4 } }), "from 2 to 4"),
        (
            json!({ "dbservers": { "args": ["--server.authentication=false"] } }),
            "spec.dbservers.args",
        ),
        (json!({ "dbservers": { "tolerations": [{ "key": 1 }] } }), "spec.dbservers"),
        (json!({ "agents": { "sidecars": [{ "name": "server" }] } }), "named server"),
        (json!({ "labels": { "role": "x" } }), "spec.labels"),
        (
            json!({ "annotations": { "deployment.arangodb.com/rotate": "true" } }),
            "spec.annotations",
        ),
        (json!({ "auth": { "jwtSecretName": "../other" } }), "spec.auth.jwtSecretName"),
        (json!({ "tls": { "ttl": "1s" } }), "spec.tls.ttl"),
        (json!({ "tls": { "altNames": ["a b"] } }), "spec.tls.altNames"),
        (json!({ "bootstrap": { "passwordSecretNames": { "ann": "Auto" } } }), "only root"),
        (json!({ "timeouts": { "actions": { "CleanOutMember": "soon" } } }), "spec.timeouts"),
    ] {
        let refusal = accept(&spec).err().unwrap_or_default();
        assert!(refusal.contains(field), "{spec}: {refusal:?}");
    }
}

#[test]
fn what_has_no_effect_is_listed_and_exported_defaults_are_not() {
    let listed = |spec: Value| {
        let resource = serde_json::from_value(json!({ "metadata": {}, "spec": spec })).unwrap();
        ArangoDb::unsupported(&resource)
    };
    let exported = json!({
        "chaos": { "interval": 60_000_000_000_u64, "kill-pod-probability": 50 }, "architecture": ["amd64"],
        "sync": { "tls": { "caSecretName": "db-sync-ca" } }, "syncmasters": { "count": 3 }, "lifecycle": { "resources": {} },
        "single": { "resources": { "requests": { "storage": "8Gi" } } }, "downtimeAllowed": false, "networkAttachedVolumes": true,
        "dbservers": { "resources": { "limits": { "cpu": 2 } }, "volumeClaimTemplate": { "metadata": { "creationTimestamp": null } } },
    });
    assert_eq!(listed(exported), [""; 0]);
    let mut paths = listed(json!({
        "sync": { "enabled": true }, "imgae": "typo", "single": { "count": 1 }, "tls": { "sni": { "mapping": { "a": ["b"] } }, "altNames": ["a@b"] },
        "agents": { "tolerations": [{ "kye": "x" }] }, "networkAttachedVolumes": false,
    }));
    paths.sort();
    let expected = "agents.tolerations[0].kye imgae networkAttachedVolumes single sync tls.altNames[0] tls.sni";
    assert_eq!(paths.join(" ").replace("spec.", ""), expected);
}

#[test]
fn versions_move_by_patches_and_single_minors_and_never_out_of_enterprise() {
    let version = |text: &str| {
        let (number, edition) = text.split_once(' ').unwrap_or((text, "community"));
        versions::parse(number, edition).unwrap().parse().unwrap()
    };
    for (from, to, allowed) in [
        ("3.12.7-3", "3.12.4", true),
        ("3.11.14", "3.12.4-devel enterprise", true),
        ("3.12.2", "3.12.2 enterprise", true),
        ("3.12.1", "3.12.4", true),
        ("3.12.1", "3.12.3", false),
        ("3.12.4", "3.12.2", false),
        ("3.12.3", "3.12.10", false),
        ("3.12.9", "3.12.8", false),
        ("3.10.14", "3.12.2", false),
        ("3.12.2", "3.11.14", false),
        ("3.12.2 enterprise", "3.12.2", false),
        ("3.12.7", "4.0.0", false),
        ("3.9.1", "3.9.1", false),
    ] {
        let verdict = versions::check_upgrade(&version(from), &version(to), false);
        assert_eq!(verdict.is_ok(), allowed, "{from} to {to}: {verdict:?}");
    }
}

#[test]
fn an_agent_is_told_of_the_others_and_the_users_options_come_last() {
    let spec = json!({ "agents": { "args": ["--log.level=debug"] }, "ClusterDomain": "example" });
    let expected = [
        "/deckhand/db-inspector",
        "arangodb-identify",
        "AGNT-1",
        "--directory=/data",
        "--",
        "/usr/sbin/arangod",
        "--agency.activate=true",
        "--agency.disaster-recovery-id=AGNT-1",
        "--agency.endpoint=ssl://db-agent-2.db-int.ns.svc.example:8529",
        "--agency.my-address=ssl://db-agent-1.db-int.ns.svc.example:8529",
        "--agency.size=3",
        "--agency.supervision=true",
        "--database.directory=/data",
        "--foxx.queues=false",
        "--log.level=INFO",
        "--log.output=+",
        "--server.authentication=true",
        "--server.endpoint=ssl://[::]:8529",
        "--server.jwt-secret-keyfile=/secrets/cluster/jwt/token",
        "--server.statistics=false",
        "--ssl.ecdh-curve=",
        "--ssl.keyfile=/secrets/tls/tls.keyfile",
        "--log.level=debug",
    ];
    assert_eq!(pod(&spec, "AGNT-1")["containers"][0]["command"], json!(expected));
}

#[test]
fn sidecars_follow_the_server_and_probes_are_tuned_or_left_out() {
    let spec = json!({ "coordinators": {
        "sidecars": [{ "name": "agent", "image": "agent:1" }],
        "probes": { "ReadinessProbeDisabled": true, "livenessProbeSpec": { "periodSeconds": 42 } },
    } });
    let (tuned, plain) = (pod(&spec, "CRDN-1"), pod(&json!({}), "CRDN-1"));
    let mut server = plain["containers"][0].clone();
    server["livenessProbe"]["periodSeconds"] = 42.into();
    assert!(server.as_object_mut().unwrap().remove("readinessProbe").is_some());
    assert_eq!(tuned["containers"], json!([server, spec["coordinators"]["sidecars"][0]]));

    let revision = |spec: &Value, id| ArangoDb::revision(&accept(spec).unwrap(), &member(id));
    assert_ne!(revision(&spec, "CRDN-1"), revision(&json!({}), "CRDN-1"));
    assert_eq!(revision(&spec, "PRMR-1"), revision(&json!({}), "PRMR-1"));
}

#[test]
fn the_older_size_field_makes_the_claim_and_restarts_nothing() {
    let sized = json!({ "dbservers": { "storageClassName": "fast", "resources": { "requests": { "storage": "20Gi" } } } });
    let claim = json!(accept(&sized).unwrap().claim("dbservers"));
    assert_eq!(
        (&claim["storageClassName"], &claim["resources"]["requests"]["storage"]),
        (&json!("fast"), &json!("20Gi"))
    );
    assert_eq!(pod(&sized, "PRMR-1")["containers"][0].get("resources"), None);
    // printf '{"checksStart":true,"image":"arangodb:3.12.2","server":{}}' | sha256sum
    assert_eq!(ArangoDb::revision(&accept(&sized).unwrap(), &member("PRMR-1")), "56464eacb556f3e4");
}

#[test]
fn the_longest_name_still_gives_a_legal_host() {
    let long = operator_core::Key::new("ns", "a".repeat(54));
    assert_eq!(
        role::hostname(&long, "CRDN-12345678"),
        format!("{}-coordinator-12345678", "a".repeat(42))
    );
    let domain = |namespace: &str| {
        let key = operator_core::Key::new(namespace, &long.name);
        let flags = Flags { cluster_domain: "cluster.local".into(), ..flags() };
        ArangoDb::accept(&key, &json!({}), &Record::default(), &flags).unwrap().config.domain
    };
    assert_eq!(domain(&"n".repeat(53)), "");
    assert_eq!(domain(&"n".repeat(54)), ".cluster.local");
}

#[test]
fn a_load_balancer_that_gets_no_address_becomes_a_node_port_for_good() {
    let type_of = |spec: Value, seconds, mut live: Value| {
        live["metadata"] = json!({ "creationTimestamp": "1970-01-01T00:00:00Z" });
        let live =
            ByName::from([("db-ea".into(), Arc::new(serde_json::from_value(live).unwrap()))]);
        let now = Timestamp::from_second(seconds).unwrap();
        let shared = ArangoDb::shared(&Inputs {
            spec: &accept(&spec).unwrap(),
            record: &Record::default(),
            view: &View::default(),
            uid: "",
            services: &live,
            cordoned: &BTreeSet::new(),
            restore_jobs: &[],
            restore_pods: &[],
            now,
        });
        json!(shared.services[2].spec)["type"].take()
    };
    let type_after = |seconds, live| type_of(json!({}), seconds, live);
    let served = json!({ "status": { "loadBalancer": { "ingress": [{ "ip": "192.0.2.1" }] } } });
    assert_eq!(type_after(59, json!({})), "LoadBalancer");
    assert_eq!(type_after(61, served), "LoadBalancer");
    assert_eq!(type_after(61, json!({})), "NodePort");
    assert_eq!(type_after(1, json!({ "spec": { "type": "NodePort" } })), "NodePort");
    let guarded = json!({ "externalAccess": { "loadBalancerSourceRanges": ["192.0.2.0/24"] } });
    assert_eq!(type_of(guarded, 61, json!({})), "LoadBalancer", "a NodePort is open to all");
}

#[test]
fn what_a_spec_grows_to_is_bounded() {
    let group = |count: u16, variables: usize| json!({ "count": count, "envs": vec![json!({ "name": "NAME", "value": "text" }); variables] });
    let spec = |group: Value| json!({ "dbservers": group, "coordinators": group });
    assert!(accept(&spec(group(256, 30))).is_ok());
    assert!(accept(&spec(group(8, 1000))).is_ok());
    let refusal = accept(&spec(group(256, 1000))).err().unwrap();
    assert!(refusal.contains("may come to 32"), "{refusal}");
}

#[test]
fn the_exporters_token_cannot_be_written_over_the_jwt_secret() {
    let metrics = json!({ "enabled": true, "authentication": { "jwtTokenSecretName": "db-jwt" } });
    assert!(accept(&json!({ "metrics": metrics })).err().unwrap().contains("jwtTokenSecretName"));
}

#[test]
fn an_alt_name_is_not_refused_for_a_long_label_or_a_hyphen_at_its_edge() {
    let names = [format!("{}.example", "a".repeat(64)), "-a.example".into(), "*.Example".into()];
    assert_eq!(accept(&json!({ "tls": { "altNames": names } })).unwrap().config.alt_names, names);
}
