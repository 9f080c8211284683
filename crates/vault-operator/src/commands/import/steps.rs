//! Writes the instructions for moving an existing Vault to this operator, with its names in their commands.

use operator_core::import::{Kubectl, Step, quoted, release};
use serde_json::{Value, json};

use super::bank_vaults::is_set;
use super::draft::Draft;
use super::origin::{Entrance, Origin};
use crate::model::keys::{RECOVERY_KEY, ROOT_TOKEN, UNSEAL_KEY};
use crate::names::{CLIENT_PORT, Names, PLAIN_PORT};

/// The namespace and the name of the Secret in which bank-vaults keeps the keys and the root token, if it does.
pub fn stored_keys(origin: &Origin) -> Option<(String, String)> {
    let config = &origin.bank_vaults?["unsealConfig"];
    let mut stores = config.as_object().into_iter().flatten();
    let is_elsewhere = stores
        .any(|(store, value)| !["options", "kubernetes"].contains(&&**store) && is_set(value));
    let given = |field: &str| {
        config["kubernetes"][field].as_str().filter(|text| !text.is_empty()).map(String::from)
    };
    (!is_elsewhere && config["options"]["storeRootToken"] != false).then(|| {
        let namespace = given("secretNamespace").unwrap_or(origin.objects.namespace.clone());
        (namespace, given("secretName").unwrap_or(format!("{}-unseal-keys", origin.workload.name)))
    })
}

pub fn steps(origin: &Origin, names: &Names, draft: &Draft) -> Vec<Step> {
    let writer = Writer { origin, names, draft, kubectl: Kubectl(&names.namespace) };
    let steps = [
        Some(writer.stop_manager()),
        writer.store_keys(),
        writer.copy_credentials(),
        writer.ask_for_seal(),
        writer.issue_certificate(),
        Some(writer.apply()),
        writer.repoint_early(),
        Some(writer.cut_over()),
        Some(writer.remove()),
        Some(writer.move_clients()),
    ];
    steps.into_iter().flatten().collect()
}

struct Writer<'a> {
    origin: &'a Origin<'a>,
    names: &'a Names,
    draft: &'a Draft,
    kubectl: Kubectl<'a>,
}

fn step(text: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Step {
    Step { text: text.into(), commands: commands.into_iter().collect() }
}

impl Writer<'_> {
    fn stop_manager(&self) -> Step {
        let Origin { workload, bank_vaults, .. } = self.origin;
        let old = &workload.name;
        if bank_vaults.is_some() {
            return step(
                "Stop bank-vaults' operator by scaling its Deployment to zero, or it would undo the move. Keep GitOps from starting it. Then stop the configurer. The old pods still unseal themselves.",
                [self.kubectl.with(format!("scale deployment/{old}-configurer --replicas=0"))],
            );
        }
        let services = self
            .origin
            .entrances()
            .into_iter()
            .map(|entrance| format!("service/{}", entrance.name));
        let account =
            workload.pod.service_account_name.iter().map(|name| format!("serviceaccount/{name}"));
        let others = [format!("ingress/{old}"), format!("clusterrolebinding/{old}-server-binding")];
        let kept: Vec<_> = services.chain(account).chain(others).collect();
        let retain = r#"{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain","whenScaled":"Retain"}}}"#;
        let retain = workload
            .deleting_retention()
            .map(|_| self.kubectl.with(format!("patch statefulset {old} -p '{retain}'")));
        step(
            "Keep Helm and GitOps from changing the old objects until the move is over. Mark those that stay in use, so that Helm leaves them afterwards.",
            [
                format!(
                    "kept=$({})",
                    self.kubectl.with(format!("get -o name --ignore-not-found {}", kept.join(" ")))
                ),
                self.kubectl.with("annotate --overwrite $kept helm.sh/resource-policy=keep"),
            ]
            .into_iter()
            .chain(retain),
        )
    }

    fn store_keys(&self) -> Option<Step> {
        let secret = self.draft.spec["importFrom"]["keysSecret"].as_str()?;
        if let Some((namespace, name)) = stored_keys(self.origin) {
            let print =
                Kubectl(&quoted(&namespace)).with(format!("get secret {} -o json", quoted(&name)));
            let rename =
                format!(r#"jq '{{apiVersion, kind, data, metadata: {{name: "{secret}"}}}}'"#);
            let copy = format!("{print} |\n  {rename} | {}", self.kubectl.with("create -f -"));
            return (namespace != self.names.namespace)
                .then(|| step("Store a copy of the keys in this namespace.", [copy]));
        }
        let has_seal = self.draft.spec["unseal"]["seal"].is_object();
        let (kind, prefix) =
            if has_seal { ("recovery", RECOVERY_KEY) } else { ("unseal", UNSEAL_KEY) };
        // No key is in an argument, or in a line of the shell's history.
        let command = format!(
            "{{ read -rsp 'Root token: ' token; echo \"{ROOT_TOKEN}=$token\"; number=0\n  \
             while read -rsp $'\\nNext {kind} key, or Enter to end: ' key && [ -n \"$key\" ]; do echo \"{prefix}$((number++))=$key\"; done\n\
             }} | {}",
            self.kubectl.with(format!("create secret generic {secret} --from-env-file=/dev/stdin"))
        );
        let text = format!(
            "Store a root token and the {kind} keys. The operator keeps a copy in Secret {}, and whoever can read that owns the Vault.",
            self.names.keys_secret
        );
        Some(step(text, [command]))
    }

    fn copy_credentials(&self) -> Option<Step> {
        let Draft { copied, etcd_files, .. } = self.draft;
        let values = copied.iter().map(|(key, path)| {
            let path: Vec<_> = path.iter().map(Value::to_string).collect();
            let template = quoted(&format!("{{{{index . {}}}}}", path.join(" ")));
            (
                key,
                self.kubectl
                    .with(format!("get {} -o go-template={template}", self.origin.object())),
            )
        });
        let files = etcd_files
            .iter()
            .map(|(key, file)| (key, self.kubectl.print_key(&file.name, &file.key)));
        let commands = [
            (!copied.is_empty())
                .then(|| self.kubectl.create_secret(&self.draft.with("values"), values)),
            (!etcd_files.is_empty())
                .then(|| self.kubectl.create_secret(&self.draft.with("old-etcd"), files)),
        ];
        let copy = step(
            "Copy the credentials that the manifest takes from a Secret.",
            commands.into_iter().flatten(),
        );
        Some(copy).filter(|copy| !copy.commands.is_empty())
    }

    fn ask_for_seal(&self) -> Option<Step> {
        self.draft.asked.first()?;
        let commands = self.kubectl.ask_for_secret(&self.draft.with("seal"), &self.draft.asked);
        Some(step(
            "Type the seal's credentials, which are in the old configuration. Run these one at a time.",
            commands,
        ))
    }

    fn issue_certificate(&self) -> Option<Step> {
        let secret = self.draft.spec["TLS"]["static"]["serverSecret"].as_str()?;
        let text = format!(
            "Put a certificate from the old CA into Secret {secret}, as tls.crt, tls.key and ca.crt. It must cover {} and each name that clients use, such as {}.{}.svc.",
            self.names.host(),
            self.origin.workload.name,
            self.names.namespace
        );
        Some(step(text, []))
    }

    fn apply(&self) -> Step {
        let name = &self.names.name;
        let (phase, effect) = match self.origin.is_raft() {
            true => ("Following", "The new pods join the old ones"),
            false => ("Checked", "A Job checks the old Vault, which goes on serving"),
        };
        step(
            format!("Save the manifest as {name}.yaml, and apply it. {effect}. The condition Imported says if something is in the way. To go back, delete vaultservice/{name}."),
            [
                self.kubectl.with(format!("apply -f {name}.yaml")),
                self.kubectl.with(format!("wait vaultservice/{name} --for=jsonpath='{{.status.import.phase}}'={phase} --timeout=30m")),
            ],
        )
    }

    /// The commands that point some of the clients' Services at the new pods.
    fn repoint(&self, is_wanted: impl Fn(&Entrance) -> bool) -> Vec<String> {
        let target = if self.origin.is_plain() { PLAIN_PORT } else { CLIENT_PORT };
        let set = |path: &str, value: Value| json!({ "op": "add", "path": format!("/spec/{path}"), "value": value });
        let command = |entrance: Entrance| {
            let ports = entrance
                .ports
                .iter()
                .map(|position| set(&format!("ports/{position}/targetPort"), target.into()));
            let pods = [
                set("selector", json!(self.names.labels())),
                set("publishNotReadyAddresses", false.into()),
            ];
            let patch: Value = pods.into_iter().chain(ports).collect();
            self.kubectl.with(format!("patch service {} --type=json -p '{patch}'", entrance.name))
        };
        self.origin.entrances().into_iter().filter(is_wanted).map(command).collect()
    }

    fn repoint_early(&self) -> Option<Step> {
        let commands = self.repoint(|entrance| self.origin.is_raft() && !entrance.carries_raft);
        commands.first()?;
        Some(step(
            "Point the clients' Services at the new pods, which forward to the old leader for now. To go back after this, first restore the Services' selectors and ports.",
            commands,
        ))
    }

    fn cut_over(&self) -> Step {
        let name = &self.names.name;
        let old = &self.origin.workload.name;
        let order = self.kubectl.with(format!(r#"patch vaultservice {name} --type=merge -p '{{"spec":{{"importFrom":{{"cutover":true}}}}}}'"#));
        let wait = self
            .kubectl
            .with(format!("wait vaultservice/{name} --for=condition=Imported --timeout=30m"));
        let stop = self.kubectl.with(format!("scale statefulset/{old} --replicas=0"));
        if self.origin.is_raft() {
            let rest = self.repoint(|entrance| entrance.carries_raft);
            // A pod that has left Raft is not ready, and an OrderedReady StatefulSet then ends none of its pods.
            let ordinals = 0..self.origin.workload.replicas.clamp(1, 100);
            let pods: String = ordinals.map(|ordinal| format!(" {old}-{ordinal}")).collect();
            let delete = self.kubectl.with(format!("delete pod --ignore-not-found{pods}"));
            let text = "Cut over, and stop the old pods once they have left Raft. There is no way back after this.";
            return step(text, [order, wait].into_iter().chain(rest).chain([stop, delete]));
        }
        let stopped = self.kubectl.with(format!("wait pod/{old}-0 --for=delete --timeout=5m"));
        step(
            "Cut over. Vault is down from when the old pods stop until a Job has copied the data. The old data stays as it is.",
            [order, stop, stopped].into_iter().chain(self.repoint(|_| true)).chain([wait]),
        )
    }

    fn remove(&self) -> Step {
        let Origin { workload, bank_vaults, .. } = self.origin;
        let old = &workload.name;
        if bank_vaults.is_some() {
            return step(
                "Once you are satisfied, delete the old resource but not its Services, and then the old claims. Keep the ServiceAccount and its binding to system:auth-delegator.",
                [
                    self.kubectl.with(format!("delete {} --cascade=orphan", self.origin.object())),
                    self.kubectl
                        .with(format!("delete statefulset/{old} deployment/{old}-configurer")),
                ],
            );
        }
        // The release may hold other things too, so no command changes it.
        let release = release(workload.set).unwrap_or(old);
        step(
            format!(
                "Once you are satisfied, upgrade the release {release} with server.enabled, server.serviceAccount.create and server.authDelegator.enabled set to false, and delete the old claims. Any agent injector runs on. Do not uninstall before that upgrade, since Helm would then delete the marked objects too."
            ),
            [],
        )
    }

    fn move_clients(&self) -> Step {
        let mut text =
            format!("At any pace, move the clients to https://{}:{CLIENT_PORT}", self.names.host());
        if self.draft.spec["TLS"]["generated"].is_object() {
            text += &format!(", with the CA in Secret {}", self.names.client_secret());
        }
        text += ". Only that Service keeps them away from a Vault that has lost data. Then delete the old Services";
        text += if self.origin.is_plain() {
            ", and remove TLS.alsoPlainHTTP, which rolls the pods."
        } else {
            "."
        };
        step(text, [])
    }
}
