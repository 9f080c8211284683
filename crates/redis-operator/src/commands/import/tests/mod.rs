//! Tests of the conversion, on small objects. The soak runs it on what Bitnami's charts render.

use operator_core::import::{Objects, Proposal};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::convert::convert;
use crate::api::Redis;
use crate::frontend::Frontend;

const PASSWORD: &str = "hunter2";

fn parsed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

/// The StatefulSet `name` of one pod, whose container has the fields of `container` and the ConfigMap at `/conf`.
fn set(name: &str, mut container: Value) -> Value {
    container["name"] = "redis".into();
    container["image"] = container["image"].as_str().unwrap_or("redis:7.4").into();
    container["volumeMounts"] = json!([
        { "name": "conf", "mountPath": "/conf" },
        { "name": "secret", "mountPath": "/secret" },
        { "name": "shared", "mountPath": "/shared" },
        { "name": "data", "mountPath": "/data" },
    ]);
    let volumes = json!([
        { "name": "conf", "configMap": { "name": "files" } },
        { "name": "secret", "secret": { "secretName": "login" } },
        { "name": "shared", "emptyDir": {} },
    ]);
    let labels = json!({ "app": name });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container], "volumes": volumes } });
    json!({ "metadata": { "name": name }, "spec": { "serviceName": name, "selector": { "matchLabels": labels }, "template": template } })
}

fn namespace(set: Value, files: &Value) -> Objects {
    let service = json!({ "clusterIP": "None", "selector": set["spec"]["selector"]["matchLabels"], "ports": [{ "port": 6379 }] });
    Objects {
        namespace: "shop".into(),
        services: vec![parsed(
            json!({ "metadata": { "name": set["metadata"]["name"] }, "spec": service }),
        )],
        config_maps: vec![parsed(json!({ "metadata": { "name": "files" }, "data": files }))],
        sets: vec![parsed(set)],
        ..Objects::default()
    }
}

/// Converts the first StatefulSet. The operator must accept the result, and no password may be printed.
fn converted(objects: &Objects) -> (Value, String) {
    let proposal = convert(objects, objects.sets[0].metadata.name.as_ref().unwrap(), None).unwrap();
    let spec = parsed::<Redis>(proposal.manifest.clone()).to_spec();
    let config = spec.config.unwrap();
    assert_eq!((config.refused, config.ignored, spec.fault), (None, Vec::new(), None));
    assert!(spec.logins.iter().all(|login| login.rules.is_ok()));
    let everything = format!("{}{proposal}", proposal.manifest);
    assert!(everything.is_ascii() && !everything.contains(PASSWORD), "{everything}");
    let Proposal { manifest, steps, notes } = proposal;
    let steps = steps.into_iter().flat_map(|step| [step.text].into_iter().chain(step.commands));
    (manifest["spec"].clone(), notes.0.into_iter().chain(steps).collect::<Vec<_>>().join("\n"))
}

fn with_file(text: &str) -> (Value, String) {
    converted(&namespace(
        set("old", json!({ "args": ["/conf/redis.conf"] })),
        &json!({ "redis.conf": text }),
    ))
}

fn with_script(script: &str) -> (Value, String) {
    let from_secret = json!({ "secretKeyRef": { "name": "login", "key": "word" } });
    let variables = json!([{ "name": "WORD", "valueFrom": from_secret }, { "name": "FLAGS", "value": "--hz 20" }]);
    let container = json!({ "command": ["/bin/bash", "-ec", "/conf/start.sh"], "env": variables });
    converted(&namespace(
        set("old", container),
        &json!({ "start.sh": script, "redis.conf": "timeout 5\n" }),
    ))
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn files_and_arguments_add_up_as_in_redis() {
    let files = json!({
        "redis.conf": "# hz 1\r\n  HZ 5\r\nsave 900 1\nsave \"\"\nsave 60 5\ninclude /conf/more.conf\nslave-lazy-flush 'yes'\nnotify-keyspace-events \"\"",
        "more.conf": "hz\t6\ntimeout 1\nclient-output-buffer-limit pubsub 1mb 1mb 1\nproc-title-template \"{title} x\"",
    });
    let arguments = json!([
        "/conf/redis.conf",
        "--timeout 2",
        "--save",
        "10 100",
        "--client-output-buffer-limit",
        "normal",
        "0",
        "0",
        "0"
    ]);
    let (spec, _) = converted(&namespace(set("old", json!({ "args": arguments })), &files));
    let expected = json!({
        "client-output-buffer-limit": "pubsub 1mb 1mb 1 normal 0 0 0",
        "hz": "6",
        "notify-keyspace-events": "",
        "proc-title-template": "\"{title} x\"",
        "replica-lazy-flush": "yes",
        "save": "60 5 10 100",
        "timeout": "2",
    });
    assert_eq!(spec["config"], expected);
    assert_eq!(spec["importFrom"], json!({ "host": "old-0.old" }));
}

#[test]
fn every_directive_that_is_left_out_is_named() {
    let (spec, text) = with_file(
        "bind 10.0.0.1\nlogfile /var/log/redis\nloadmodule /lib/bloom.so hunter2\ninclude /etc/else.conf\n\
         include /secret/more\nhz \"5\nreplica-priority 0\ntls-key-file-pass hunter2\ninclude /conf/redis.conf",
    );
    assert_eq!(spec["config"], Value::Null);
    assert_says(
        &text,
        &[
            "bind, logfile.",
            "bloom.so",
            "hz, replica-priority, tls-key-file-pass",
            "/etc/else.conf",
            "key more of Secret login",
        ],
    );
}

#[test]
fn a_password_is_traced_to_its_secret() {
    let reference = |key| json!({ "name": "login", "key": key });
    for (script, key) in [
        ("exec redis-server --requirepass \"$WORD\"", "word"),
        (
            "[[ -f $FILE ]] && export WORD=\"$(< \"${FILE}\")\"\nARGS=(\"--hz\" 1)\nARGS+=(\n--requirepass \"${WORD}\")\nredis-server \"${ARGS[@]}\"",
            "word",
        ),
        ("redis-server \\\n --requirepass `cat /secret/file` 2>&1 # comment", "file"),
        (
            "cp /conf/redis.conf /shared/; printf '\\nrequirepass %s' \"$WORD\" >> /shared/redis.conf; redis-server /shared/redis.conf",
            "word",
        ),
        (
            "cat > /tmp/conf <<EOF\nrequirepass \"$(cat /secret/file)\"\nEOF\nredis-server /tmp/conf",
            "file",
        ),
    ] {
        let (spec, _) = with_script(script);
        assert_eq!(spec["password"]["secretKeyRef"], reference(key), "{script}");
        assert_eq!(spec["importFrom"]["passwordSecretRef"], reference(key));
    }
    let container = json!({ "args": ["--requirepass", "$(THE_WORD)"], "envFrom": [{ "secretRef": { "name": "login" } }] });
    let (spec, _) = converted(&namespace(set("old", container), &json!({})));
    assert_eq!(spec["password"]["secretKeyRef"], reference("THE_WORD"));
}

#[test]
fn a_password_in_clear_text_is_asked_for() {
    for line in
        ["requirepass hunter2", "requirepass \"hunter2\\x21\"", "user default on >hunter2 ~* +@all"]
    {
        let (spec, text) = with_file(&format!("{line}\nmasterauth hunter2"));
        assert_eq!(
            spec["password"]["secretKeyRef"],
            json!({ "name": "redis-old-logins", "key": "default" })
        );
        assert_says(&text, &["create secret generic redis-old-logins"]);
    }
    assert!(with_script("redis-server --requirepass --hunter2").0["password"].is_object());
    assert_eq!(with_file("requirepass \"\"").0["password"], Value::Null);
}

#[test]
fn what_a_script_works_out_is_not_guessed() {
    let (spec, text) = with_script(
        "sed -i s/a/b/ /conf/redis.conf\nredis-server /conf/redis.conf $FLAGS --maxmemory $(free | cut -f2) --maxclients ${N:-9}",
    );
    assert_eq!(spec["config"], json!({ "timeout": "5", "hz": "20", "maxclients": "9" }));
    assert_says(
        &text,
        &["spec.config: maxmemory.", "a part of /conf/redis.conf", "spec.redis.env: WORD."],
    );
}

#[test]
fn scripts_that_never_end_or_are_cut_short_are_read_quickly() {
    let doubling =
        format!("A=x\nB=(x)\n{}redis-server --hz $A", "A=$A$A\nB+=(\"${B[@]}\")\n".repeat(40));
    assert_eq!(with_script(&doubling).0["config"], Value::Null);
    for script in [
        "/conf/start.sh;".repeat(9),
        "$(".repeat(5000),
        "é \"${é".into(),
        "cat <<".into(),
        "a=(\\".into(),
    ] {
        let container =
            json!({ "command": ["/conf/start.sh"], "ports": [{ "containerPort": 6379 }] });
        let (_, text) =
            converted(&namespace(set("old", container), &json!({ "start.sh": script })));
        assert_says(&text, &["the script of container redis"]);
    }
}

#[test]
fn renamed_commands_become_the_rules_of_users() {
    let (spec, text) = with_file(
        "requirepass hunter2\nrename-command FLUSHALL \"\"\nrename-command CONFIG hunter2\n\
         user reports on #hunter2 ~r:* +@read\nuser gone off >hunter2\nuser operator on >hunter2 +@all",
    );
    let rules: Vec<_> = spec["users"]
        .as_array()
        .unwrap()
        .iter()
        .map(|user| (user["name"].as_str().unwrap(), user["rules"].as_str().unwrap()))
        .collect();
    assert_eq!(
        rules,
        [("reports", "~r:* +@read -config -flushall"), ("app", "~* &* +@all -config -flushall")]
    );
    assert_says(
        &text,
        &[
            "cannot hold: gone, operator.",
            "log in as app",
            "own names: config.",
            "Password of user reports",
        ],
    );
}

#[test]
fn a_default_user_that_is_off_does_not_become_an_open_one() {
    let (spec, text) = with_file("user default off");
    assert!(spec["password"].is_object());
    assert_says(&text, &["importFrom.username"]);
}

#[test]
fn tls_files_under_other_keys_are_copied() {
    let (spec, text) = with_file(
        "tls-port 6379\nport 0\ntls-ca-cert-file /secret/ca.pem\ntls-cert-file /secret/cert.pem\ntls-key-file /secret/key.pem",
    );
    assert_eq!(spec["tls"], json!({ "secretName": "redis-old-tls", "clientAuth": "Required" }));
    assert_eq!(spec["importFrom"]["tls"]["secretName"], "redis-old-source-tls");
    assert_says(
        &text,
        &[
            r"--from-file=ca.crt=<(kubectl -n shop get secret login -o jsonpath='{.data.ca\.pem}'",
            "redis-old-master.shop.svc:6380",
        ],
    );
}

#[test]
fn images_keep_their_version() {
    for (old, new) in [
        ("mirror:5000/bitnamilegacy/redis:7.2.4-debian-12-r9@sha256:ab", "redis:7.2.4"),
        ("bitnami/valkey:latest", "valkey/valkey:9"),
        ("redis:5-alpine", "redis:6.2"),
        ("mirror/redis:7-alpine", "mirror/redis:7-alpine"),
    ] {
        assert_eq!(
            converted(&namespace(set("old", json!({ "image": old })), &json!({}))).0["redis"]["image"],
            new
        );
    }
}

#[test]
fn placement_follows_the_new_pods_and_storage_the_largest_claim() {
    let mut old = set("old", json!({}));
    let spread = |app| json!({ "maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule", "labelSelector": { "matchLabels": { "app": app } } });
    let claim = |name, size| json!({ "metadata": { "name": name }, "spec": { "storageClassName": "fast", "resources": { "requests": { "storage": size } } } });
    old["spec"]["volumeClaimTemplates"] = json!([claim("data", "1Gi")]);
    let template = &mut old["spec"]["template"];
    template["spec"]["topologySpreadConstraints"] = json!([spread("old"), spread("web")]);
    template["spec"]["hostNetwork"] = true.into();
    template["metadata"]["labels"]["team"] = "shop".into();
    template["metadata"]["annotations"] =
        json!({ "checksum/config": "1", "check": "password: hunter2", "mesh": "off" });
    let mut objects = namespace(old, &json!({}));
    objects.claims =
        vec![parsed(claim("data-old-0", "1.5Gi")), parsed(claim("data-old-other-0", "9Gi"))];
    let (spec, text) = converted(&objects);
    assert_eq!(
        spec["topologySpreadConstraints"][0]["labelSelector"]["matchLabels"]["redis"],
        "old"
    );
    assert_eq!(spec["topologySpreadConstraints"][1], spread("web"));
    assert_eq!(
        spec["dataVolumeClaimTemplate"]["spec"]["resources"]["requests"]["storage"],
        "1.5Gi"
    );
    assert_eq!(
        (&spec["podLabels"], &spec["annotations"]),
        (&json!({ "team": "shop" }), &json!({ "mesh": "off" }))
    );
    assert_says(&text, &["left out: hostNetwork.", "password: check."]);
}

#[test]
fn replicas_and_sentinels_in_other_workloads_are_found() {
    let files = json!({ "sentinel.conf": "sentinel monitor \"a;b\" old-0.old 6379 2\nrequirepass hunter2", "other.conf": "sentinel monitor other else 6379 2" });
    let mut objects = namespace(set("old", json!({})), &files);
    let mut copies =
        set("copies", json!({ "args": ["--replicaof", "old-0.old", "6379", "--hz", "1"] }));
    copies["spec"]["replicas"] = 2.into();
    objects.sets.insert(0, parsed(copies));
    objects.sets.push(parsed(set(
        "unrelated",
        json!({ "command": ["redis-sentinel", "/conf/other.conf"] }),
    )));
    objects
        .deployments
        .push(parsed(set("watch", json!({ "args": ["/conf/sentinel.conf", "--sentinel"] }))));
    let (spec, text) = converted(&objects);
    assert_eq!((&spec["replicas"], &spec["importFrom"]["host"]), (&json!(3), &json!("old")));
    assert_eq!(spec["sentinel"]["masterName"], "a;b");
    assert_says(
        &text,
        &[
            "differ in copies: hz.",
            "-l app=watch",
            r"remove '\''a;b'\''",
            "scale statefulset/old statefulset/copies",
        ],
    );
}

#[test]
fn a_policy_keeps_its_clients_and_lets_the_import_through() {
    let mut objects = namespace(set("old", json!({})), &json!({}));
    let peer = |labels| json!({ "podSelector": { "matchLabels": labels } });
    let (own, client) = (peer(json!({ "app": "old" })), peer(json!({ "client": "true" })));
    let rules = json!([{ "ports": [{ "port": 6379 }], "from": [own, client] }, { "ports": [{ "port": 80 }] }]);
    objects.policies.push(parsed(
        json!({ "metadata": { "name": "old" }, "spec": { "podSelector": {}, "ingress": rules } }),
    ));
    let (spec, _) = converted(&objects);
    assert_eq!(spec["networkPolicy"], json!({ "clients": [own, client] }));
    assert_eq!(spec["importFrom"]["podLabels"], json!({ "client": "true" }));

    objects.services.push(parsed(
        json!({ "metadata": { "name": "web" }, "spec": { "selector": { "client": "true" } } }),
    ));
    let (spec, text) = converted(&objects);
    assert_eq!(spec["importFrom"]["podLabels"], Value::Null);
    assert_says(&text, &["may keep the import out"]);
}

#[test]
fn the_name_is_free_and_stays_the_same_once_it_is_used() {
    let mut objects = namespace(set("redis-cache", json!({})), &json!({}));
    let first = convert(&objects, "statefulset/redis-cache", None).unwrap().manifest;
    assert_eq!(first["metadata"]["name"], "cache-new");
    objects.resources.push(parsed(first.clone()));
    assert_eq!(convert(&objects, "redis-cache", None).unwrap().manifest, first);
    for (name, why) in [("cache", "StatefulSet redis-cache"), ("a.b", "lower-case")] {
        assert_says(
            &convert(&objects, "redis-cache", Some(name)).err().unwrap().to_string(),
            &[why],
        );
    }
}

#[test]
fn what_cannot_be_moved_is_refused_with_the_cause() {
    let refusal =
        |set, name| convert(&namespace(set, &json!({})), name, None).err().unwrap().to_string();
    assert_says(&refusal(set("old", json!({})), "odl"), &["These do: old"]);
    assert_says(&refusal(set("old", json!({ "image": "postgres" })), "old"), &["It has none"]);
    assert_says(
        &refusal(set("old", json!({ "args": ["--cluster-enabled", "YES"] })), "old"),
        &["Redis Cluster"],
    );
    let mut owned = set("rfr-db", json!({}));
    owned["metadata"]["ownerReferences"] = json!([{ "apiVersion": "databases.spotahome.com/v1", "kind": "RedisFailover", "name": "db", "uid": "1" }]);
    assert_says(&refusal(owned, "rfr-db"), &["RedisFailover db"]);
}
