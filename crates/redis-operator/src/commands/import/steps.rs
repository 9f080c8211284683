//! Writes the instructions for moving an existing Redis installation to this operator, with that installation's names
//! in their commands.

use k8s_openapi::api::core::v1::SecretKeySelector;
use kube::ResourceExt;
use operator_core::import::{Kubectl, Step, is_known, named, quoted, release};
use serde_json::Value;

use super::draft::Draft;
use super::origin::{Origin, Sentinels};
use crate::names::{self, ORDERS, PORT, SENTINEL_PORT, TLS_PORT};

fn reference(value: &Value) -> Option<SecretKeySelector> {
    serde_json::from_value(value.clone()).ok()
}

pub fn steps(origin: &Origin, draft: &Draft) -> Vec<Step> {
    let writer = Writer { origin, draft, kubectl: Kubectl(&origin.objects.namespace) };
    let steps = [
        writer.stop_operator(),
        writer.store_passwords(),
        writer.copy_source_files(),
        writer.issue_certificate(),
        Some(writer.follow()),
        Some(writer.move_clients()),
        Some(writer.cut_over()),
        Some(writer.stop_servers()),
        Some(writer.remove()),
    ];
    steps.into_iter().flatten().collect()
}

struct Writer<'a> {
    origin: &'a Origin<'a>,
    draft: &'a Draft,
    kubectl: Kubectl<'a>,
}

impl Writer<'_> {
    fn host(&self, service: &str) -> String {
        format!("{service}.{}.svc", self.origin.objects.namespace)
    }

    fn stop_operator(&self) -> Option<Step> {
        let owner = self.origin.owner()?;
        let pause = |name| {
            self.kubectl.with(format!(
                "annotate --overwrite redis {name} {}=true",
                ORDERS.key(operator_core::orders::PAUSED)
            ))
        };
        Some(Step {
            text: format!(
                "Stop the operator that runs {} {}, or it would undo the cut-over. Nothing fails the old pods over from then on.",
                owner.kind, owner.name
            ),
            commands: self.origin.go_resource().map(pause).into_iter().collect(),
        })
    }

    fn store_passwords(&self) -> Option<Step> {
        let missing = &self.draft.missing_passwords;
        missing.first()?;
        let text =
            "Run these one at a time, and type the passwords that no Secret holds yet.".into();
        Some(Step {
            text,
            commands: self.kubectl.ask_for_secret(&self.draft.logins_secret(), missing),
        })
    }

    fn copy_source_files(&self) -> Option<Step> {
        let files = &self.draft.source_files;
        files.first()?;
        let files =
            files.iter().map(|(key, file)| (key, self.kubectl.print_key(&file.name, &file.key)));
        let command = self.kubectl.create_secret(&self.draft.source_secret(), files);
        Some(Step {
            text: "Copy the old TLS files to the keys that the import reads.".into(),
            commands: vec![command],
        })
    }

    fn issue_certificate(&self) -> Option<Step> {
        let Draft { name, spec, .. } = self.draft;
        let secret = spec["tls"]["secretName"].as_str()?;
        let mut hosts = vec![
            self.host(&names::master_service(name)),
            self.host(&names::replicas_service(name)),
        ];
        hosts.extend(
            (spec["sentinel"].is_object() && spec["sentinel"]["tls"] != false)
                .then(|| self.host(&names::sentinel(name))),
        );
        let rest = if spec["tls"]["clientAuth"].is_null() {
            "Or set tls.servingCert to true, and give the clients serving-cert's authority"
        } else {
            "It must allow clientAuth, and ca.crt must also have the authority of the clients' certificates"
        };
        let text = format!(
            "Put a certificate for {} into Secret {secret}, as tls.crt, tls.key and ca.crt. The old one lacks these names. Use the old authority if you can. {rest}.",
            hosts.join(", ")
        );
        Some(Step { text, commands: Vec::new() })
    }

    fn follow(&self) -> Step {
        let name = &self.draft.name;
        let mut commands = vec![
            self.kubectl.with(format!("apply -f {name}.yaml")),
            self.kubectl.with(format!("wait redis/{name} --for=jsonpath='{{.status.import.phase}}'=Following --timeout=30m")),
        ];
        let wait = self
            .kubectl
            .with(format!("rollout status deployment/{} --timeout=5m", names::sentinel(name)));
        commands.extend(self.origin.sentinels.as_ref().map(|_| wait));
        let text = format!(
            "Save the manifest as {name}.yaml, and apply it. The new pods copy the data and keep up with it. The condition Imported says if something is in the way."
        );
        Step { text, commands }
    }

    fn move_clients(&self) -> Step {
        let Draft { name, spec, .. } = self.draft;
        let old: Vec<_> = self.origin.services().into_iter().map(ResourceExt::name_any).collect();
        let port = match (&spec["tls"], &spec["tls"]["plaintext"]) {
            (Value::Null, _) => PORT.to_string(),
            (_, Value::Null) => TLS_PORT.to_string(),
            _ => format!("{TLS_PORT} ({PORT} without TLS)"),
        };
        let sentinel = self.origin.sentinels.as_ref().map(|_| {
            format!(
                " Sentinel clients use only {}:{SENTINEL_PORT}.",
                self.host(&names::sentinel(name))
            )
        });
        let text = format!(
            "Move every client off {}, at any pace. Writers use {}:{port}, which forwards to the old master for now, and readers may use {} after the cut-over.{} To go back, return the clients and delete redis/{name}.",
            old.join(", "),
            self.host(&names::master_service(name)),
            names::replicas_service(name),
            sentinel.unwrap_or_default()
        );
        Step { text, commands: Vec::new() }
    }

    fn cut_over(&self) -> Step {
        let name = &self.draft.name;
        let mut commands = vec![self.kubectl.with(format!(
            r#"patch redis {name} --type=merge -p '{{"spec":{{"importFrom":{{"cutover":true}}}}}}'"#
        ))];
        commands.extend(
            self.origin.sentinels.as_ref().map(|sentinels| self.release_sentinels(sentinels)),
        );
        commands.push(
            self.kubectl.with(format!("wait redis/{name} --for=condition=Imported --timeout=5m")),
        );
        let when = if self.origin.sentinels.is_some() {
            " It happens once every old Sentinel has forgotten the master."
        } else {
            ""
        };
        Step { text: format!("Cut over. There is no way back after this.{when}"), commands }
    }

    fn release_sentinels(&self, sentinels: &Sentinels) -> String {
        let Sentinels { server, labels, .. } = sentinels;
        let settings = &self.draft.spec["sentinel"];
        let mut cli = format!("{}-cli -p {}", server.flavor(), server.port());
        if server.tls_port().is_some() {
            cli += " --tls";
            for (flag, directive) in [
                ("--cacert", "tls-ca-cert-file"),
                ("--cert", "tls-cert-file"),
                ("--key", "tls-key-file"),
            ] {
                let path = server.value(directive).filter(|path| is_known(path));
                cli.extend(path.map(|path| format!(" {flag} {}", quoted(path))));
            }
        }
        cli += &format!(
            " sentinel remove {}",
            quoted(settings["masterName"].as_str().unwrap_or_default())
        );
        let exec = |input| {
            self.kubectl.with(format!("exec {input}$pod -c {} --", server.startup.container.name))
        };
        let send = match reference(&settings["passwordSecretRef"]) {
            Some(secret) => format!(
                "{} |\n    {} sh -c {}",
                self.kubectl.print_key(&secret.name, &secret.key),
                exec("-i "),
                quoted(&format!("REDISCLI_AUTH=$(cat) {cli}"))
            ),
            None => format!("{} {cli}", exec("")),
        };
        // A chart's version is in the pods' labels too, and differs between them during an upgrade.
        let lasting = labels.iter().filter(|(key, _)| {
            !["helm.sh/chart", "app.kubernetes.io/version", "app.kubernetes.io/role"]
                .contains(&key.as_str())
        });
        let selector: Vec<_> = lasting.map(|(key, value)| format!("{key}={value}")).collect();
        format!(
            "for pod in $({}); do\n  {send}\ndone",
            self.kubectl.with(format!("get pods -o name -l {}", selector.join(",")))
        )
    }

    fn stop_servers(&self) -> Step {
        let workloads: Vec<_> =
            self.origin.members().map(|member| format!("statefulset/{}", member.name)).collect();
        let mut text = "Stop the old servers at once, since a restart may make one writable again. Keep GitOps from scaling them up.".to_owned();
        if let Some(sentinels) = self
            .origin
            .sentinels
            .as_ref()
            .filter(|sentinels| !workloads.contains(&sentinels.workload))
        {
            text += &format!(" Stop {} too, unless it watches other servers.", sentinels.workload);
        }
        Step {
            text,
            commands: vec![
                self.kubectl.with(format!("scale {} --replicas=0", workloads.join(" "))),
            ],
        }
    }

    fn remove(&self) -> Step {
        let Origin { objects, main, .. } = self.origin;
        if let Some(name) = self.origin.go_resource() {
            let text = "Once you are satisfied, delete the old resource, which takes its Services along, and then its claims.".into();
            return Step {
                text,
                commands: vec![self.kubectl.with(format!("delete redis {name}"))],
            };
        }
        let Some(old_release) = release(main.set) else {
            let text = "Once you are satisfied, delete the old workloads, Services and claims. Keep the Secrets that the manifest names.".into();
            return Step { text, commands: Vec::new() };
        };
        // The release may hold the application too, so no command uninstalls it.
        let mut text = format!(
            "Once you are satisfied, uninstall the release {old_release}, or turn the chart off if it is a dependency of your own. Then delete the old claims."
        );
        let password = reference(&self.draft.spec["password"]["secretKeyRef"]);
        let goes_too = |password: &SecretKeySelector| {
            named(&objects.secrets, &password.name)
                .is_some_and(|secret| release(secret) == Some(old_release))
        };
        let Some(SecretKeySelector { name, key, .. }) = password.filter(goes_too) else {
            return Step { text, commands: Vec::new() };
        };
        text += &format!(
            " Secret {name} goes with the release. The group keeps its password meanwhile, and this makes the Secret again:"
        );
        let print = self.kubectl.print_key(&names::connection_secret(&self.draft.name), "password");
        let create =
            self.kubectl.with(format!("create secret generic {name} --from-file={key}=/dev/stdin"));
        Step { text, commands: vec![format!("{print} |\n  {create}")] }
    }
}
