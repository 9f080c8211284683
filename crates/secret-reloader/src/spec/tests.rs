//! What is read from a manifest.

use serde_json::json;

use super::*;
use crate::api::bank_vaults::{COUNT, FROM_PATH, NAMESPACE, OPT_IN};

pub const AUTO: &str = "reloader.stakater.com/auto";
const SEARCH: &str = "reloader.stakater.com/search";
const LIST: &str = "secret.reloader.stakater.com/reload";

/// A workload that uses the Secrets a and b and the ConfigMap c.
pub fn workload(kind: Kind, own: Value, of_pod: Value, flags: &[&str]) -> Option<Workload> {
    let pod = json!({
        "containers": [{
            "name": "main",
            "env": [{ "name": "A", "valueFrom": { "secretKeyRef": { "name": "a", "key": "k" } } }],
            "envFrom": [{ "configMapRef": { "name": "c" } }],
        }],
        "initContainers": [{ "name": "init", "volumeMounts": [{ "name": "mounted" }] }],
        "volumes": [
            { "name": "mounted", "projected": { "sources": [{ "secret": { "name": "b", "items": [{ "key": "i" }] } }] } },
            { "name": "unused", "secret": { "secretName": "unmounted" } },
        ],
        "imagePullSecrets": [{ "name": "registry" }],
    });
    with_pod(kind, own, of_pod, pod, flags)
}

fn with_pod(kind: Kind, own: Value, of_pod: Value, pod: Value, flags: &[&str]) -> Option<Workload> {
    let template = json!({ "metadata": { "annotations": of_pod }, "spec": pod });
    let object = json!({
        "metadata": { "name": "web", "namespace": "shop", "uid": "u", "resourceVersion": "1", "generation": 1, "annotations": own },
        "spec": { "template": template, "jobTemplate": { "spec": { "template": template } } },
    });
    Workload::of(kind, &serde_json::from_value(object).unwrap(), &Settings::of(flags).unwrap())
}

/// The names, with a question mark on those that count only with the match annotation.
fn names(workload: Option<Workload>) -> String {
    let followed = workload.map(|it| it.followed).unwrap_or_default();
    let names =
        followed.iter().map(|it| format!("{}{}", it.name, if it.needs_match { "?" } else { "" }));
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn reloaders_annotations_keep_their_precedence() {
    let (none, all) = (json!({}), &["--auto-reload-all"][..]);
    let exclude = reloader::EXCLUDE_SECRETS;
    let cases: &[(Value, Value, &[&str], &str)] = &[
        (none.clone(), none.clone(), &[], ""),
        (json!({ AUTO: "true" }), none.clone(), &[], "a b c"),
        (none.clone(), json!({ AUTO: "T" }), &[], "a b c"),
        (json!({ AUTO: "yes" }), none.clone(), &[], ""),
        (json!({ AUTO: "false" }), json!({ AUTO: "true" }), &[], ""),
        (
            json!({ AUTO: "false", "configmap.reloader.stakater.com/auto": "1" }),
            none.clone(),
            &[],
            "c",
        ),
        (json!({ AUTO: "false", LIST: " a , other" }), none.clone(), &[], "a other"),
        (json!({ LIST: "other" }), json!({ AUTO: "true" }), &[], "other c"),
        (json!({ SEARCH: "true", LIST: "[b]" }), none.clone(), &[], "a? b c?"),
        (json!({ SEARCH: "True" }), none.clone(), &[], ""),
        (json!({ AUTO: "true", LIST: "a", exclude: "a, x" }), none.clone(), &[], "b c"),
        (json!({ AUTO: "true" }), json!({ exclude: "a" }), &[], "a b c"),
        (none.clone(), none.clone(), all, "a b c"),
        (json!({ AUTO: "false" }), none.clone(), all, ""),
        (json!({ "secret.reloader.stakater.com/auto": "false" }), none.clone(), all, "c"),
        (json!({ AUTO: "true" }), none.clone(), &["--resources-to-ignore=secrets"], "c"),
        (json!({ "mine": "true" }), none.clone(), &["--auto-annotation=mine"], "a b c"),
    ];
    for (own, of_pod, flags, expected) in cases {
        let found = names(workload(Kind::Deployment, own.clone(), of_pod.clone(), flags));
        assert_eq!(found, *expected, "{own} {of_pod} {flags:?}");
    }
}

#[test]
fn a_job_is_run_only_on_its_own_annotation() {
    for kind in [Kind::Job, Kind::CronJob] {
        assert_eq!(names(workload(kind, json!({}), json!({}), &["--auto-reload-all"])), "");
        assert_eq!(names(workload(kind, json!({ AUTO: "true" }), json!({}), &[])), "a b c");
        let vault = workload(kind, json!({}), json!({ OPT_IN[0]: "true" }), &[]).unwrap();
        assert!(vault.vault.is_none() && vault.problems[0].reason == reason::UNSUPPORTED);
    }
}

#[test]
fn keys_count_only_on_request() {
    let keys = |flags| {
        let followed =
            workload(Kind::Deployment, json!({ AUTO: "true" }), json!({}), flags).unwrap().followed;
        json!(followed.into_iter().map(|it| (it.keys, it.container)).collect::<Vec<_>>())
    };
    assert_eq!(keys(&[]), json!([[null, "main"], [null, null], [null, "main"]]));
    assert_eq!(keys(&["--key-level"]), json!([[["k"], "main"], [["i"], null], [null, "main"]]));
}

#[test]
fn a_bad_expression_is_reported_and_the_others_match_as_in_reloader() {
    let own = json!({ LIST: "(, db-.*, x|y, a{999}{999}", reloader::EXCLUDE_SECRETS: "db-2" });
    let workload = workload(Kind::Deployment, own, json!({}), &[]).unwrap();
    assert_eq!(workload.problems.len(), 2);
    let matches = workload.patterns[0].matcher();
    assert_eq!(
        ["db-1", "xa", "ay", "db-2", "a-db-1"].map(matches),
        [true, true, true, false, false]
    );
}

fn vault(mut annotations: Value, env: Value) -> (Vec<String>, Vec<String>) {
    annotations[OPT_IN[0]] = "true".into();
    let pod = json!({ "initContainers": [{ "name": "init", "env": env }] });
    let workload = with_pod(Kind::Deployment, json!({}), annotations, pod, &[]).unwrap();
    let paths = workload.vault.unwrap().paths.iter().map(ToString::to_string).collect();
    (paths, workload.problems.into_iter().map(|it| it.message).collect())
}

#[test]
fn the_current_opt_in_wins_and_names_the_counter() {
    let counter = |of_pod| {
        workload(Kind::DaemonSet, json!({}), of_pod, &[])?.vault.map(|it| (it.counter, it.count))
    };
    assert_eq!(counter(json!({ OPT_IN[1]: "true", COUNT[1]: "4" })), Some((COUNT[1], 4)));
    assert_eq!(
        counter(json!({ OPT_IN[0]: "true", OPT_IN[1]: "true", COUNT[0]: "x" })),
        Some((COUNT[0], 0))
    );
    assert_eq!(counter(json!({ OPT_IN[0]: "false", OPT_IN[1]: "true" })), None);
    assert_eq!(counter(json!({ OPT_IN[0]: "True" })), None);
}

#[test]
fn paths_come_from_variables_and_annotations() {
    let env = json!([
        { "name": "APP", "value": "web" },
        { "name": "A", "value": "vault:kv/$(APP)#k" },
        { "name": "APP", "valueFrom": { "fieldRef": { "fieldPath": "metadata.name" } } },
        { "name": "B", "value": "vault:kv/$(APP)#k" },
    ]);
    let (paths, problems) = vault(json!({ FROM_PATH[0]: "kv/new", FROM_PATH[1]: "kv/old" }), env);
    assert_eq!(paths, ["kv/new", "kv/web"]);
    assert!(
        problems.len() == 1 && problems[0].contains("variable B of container init"),
        "{problems:?}"
    );

    let annotations =
        json!({ FROM_PATH[0]: "kv/new#1", FROM_PATH[1]: "kv/old", NAMESPACE[1]: "team" });
    assert_eq!(vault(annotations, json!([])).0, ["team/kv/old"]);
    let (paths, problems) = vault(json!({ FROM_PATH[0]: "kv/a", NAMESPACE[0]: "../x" }), json!([]));
    assert_eq!((paths.len(), problems.len()), (0, 1));
}

#[test]
fn the_agents_template_decides_what_is_read() {
    let agent = |pairs: &[(&str, &str)]| {
        let pairs = [("agent-inject", "t")].iter().chain(pairs);
        let (paths, problems) = vault(
            pairs.map(|(key, value)| (format!("vault.hashicorp.com/{key}"), *value)).collect(),
            json!([]),
        );
        (paths.join(" "), problems.len())
    };
    let secret = ("agent-inject-secret-a", " /kv/a/ ");
    let template = |text| ("agent-inject-template-a", text);
    let computed = template("{{ secret $path }}");
    let file = ("agent-inject-template-file-a", "/a.tpl");
    let delimiters =
        [("agent-template-left-delim-a", "[["), ("agent-template-right-delim-a", "]]")];
    for (pairs, paths, problems) in [
        (vec![secret], "kv/a", 0),
        (vec![secret, ("namespace", "team")], "team/kv/a", 0),
        (vec![secret, ("agent-inject", "false")], "", 0),
        (vec![("agent-inject-secret-a", "kv/a?version=2")], "", 0),
        (vec![secret, template(r#"{{ secret "kv/b" }}"#)], "kv/b", 0),
        (vec![secret, template(r#"{{ secret "pki/issue/a" "ttl=1h" }}"#)], "", 0),
        (vec![template("[[ secret `kv/b` ]]"), delimiters[0], delimiters[1]], "kv/b", 0),
        (vec![secret, computed], "kv/a", 0),
        (vec![computed], "", 1),
        (vec![secret, file], "kv/a", 0),
        (vec![file], "", 1),
        (vec![("agent-configmap", "agent")], "", 1),
    ] {
        assert_eq!(agent(&pairs), (paths.to_owned(), problems), "{pairs:?}");
    }
}
