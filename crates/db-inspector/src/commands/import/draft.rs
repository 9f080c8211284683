//! The new `EtcdCluster` while it is put together: its spec, the steps that depend on the origin, and what is left out.

use anyhow::{Result, anyhow};
use operator_core::import::{Kubectl, Labels, Notes, Objects, Step};
use serde_json::{Value, json};

use crate::flags::etcd_version;
use crate::names::etcd::CLIENT_PORT;

pub struct Draft<'a> {
    pub objects: &'a Objects,
    pub kubectl: Kubectl<'a>,
    /// The new resource's name.
    pub name: String,
    pub spec: Value,
    /// The labels of the old pods.
    pub old_labels: Labels,
    /// The port on which they serve clients.
    pub old_port: u16,
    /// What the user does before applying the manifest, and after the cut-over.
    pub before: Vec<Step>,
    pub after: Vec<Step>,
    pub notes: Notes,
}

pub fn step(text: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Step {
    Step { text: text.into(), commands: commands.into_iter().collect() }
}

impl<'a> Draft<'a> {
    pub fn new(objects: &'a Objects, name: String) -> Self {
        let (old_labels, before, after, notes) = Default::default();
        let kubectl = Kubectl(&objects.namespace);
        Self {
            objects,
            kubectl,
            name,
            spec: json!({}),
            old_labels,
            old_port: CLIENT_PORT,
            before,
            after,
            notes,
        }
    }

    /// Gives the new members the old ones' version, if that can be moved live.
    pub fn set_version(&mut self, version: &str) -> Result<()> {
        let version = etcd_version(version).map_err(|why| {
            anyhow!("{why}. Upgrade it to 3.4 first, or move it by a snapshot and spec.restore")
        })?;
        self.spec["version"] = version.to_string().into();
        Ok(())
    }

    /// Names Secrets for the new members' certificates, and asks the user to fill them.
    pub fn ask_for_certificates(&mut self, for_peers: bool, for_clients: bool) {
        let Self { name, objects, .. } = self;
        let members = format!("*.{name}.{}.svc", objects.namespace);
        let secret = |side: &str, is_needed: bool| is_needed.then(|| format!("{name}-{side}-tls"));
        let (peer, server) = (secret("peer", for_peers), secret("server", for_clients));
        let operator = secret("operator", for_clients);
        let wanted = [
            (&peer, "peer", format!("for {members} and {members}.cluster.local")),
            (
                &server,
                "server",
                format!(
                    "for {members}, {name}-client, {name}-client.{}.svc and localhost",
                    objects.namespace
                ),
            ),
            (&operator, "etcd-client", "for the operator".into()),
        ];
        let wanted = wanted.into_iter().filter_map(|(secret, stem, names)| {
            Some(format!(
                "{} with {stem}.crt, {stem}.key and {stem}-ca.crt, {names}",
                secret.as_ref()?
            ))
        });
        let wanted: Vec<_> = wanted.collect();
        if wanted.is_empty() {
            return;
        }
        let text = format!(
            "Have the old members' CA issue certificates that allow both serverAuth and clientAuth, and put them in these Secrets: {}.",
            wanted.join("; ")
        );
        self.before.push(step(text, []));
        let member = json!({ "peerSecret": peer, "serverSecret": server });
        self.spec["TLS"] = json!({ "static": { "member": member, "operatorSecret": operator } });
        if for_clients {
            self.notes.add("Until the cut-over the new Service leads to the old members, so a client that uses it needs their certificates to have its name too.");
        }
    }
}
