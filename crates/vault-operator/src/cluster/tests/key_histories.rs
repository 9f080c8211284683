//! Runs the planner and the edits of the key Secret through seeded histories of rekeys and seal migrations, in which the
//! operator is killed, writes fail or land unacknowledged, pods restart, leaders change and the record is lost.
//!
//! A set of shares is one text here, such as `key-3;`. After every write and every call to Vault, the stored keys must
//! open each pod's disk and every snapshot that could have been taken.

use std::sync::Arc;

use kube::ResourceExt;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Value, json};

use super::key_orders::{RECIPIENT, apply, order, read, secret};
use crate::cluster::observed::{Access, State};
use crate::cluster::plan::key_orders::spent;
use crate::cluster::plan::{Change, KeyChange, KeyStep, Step};
use crate::model::key_edit::Edit;
use crate::model::key_sets::STAGED;
use crate::model::{KeyCheck, KeyOrder, Keys};
use crate::names::{MIGRATING_TO, ORDER, POSSIBLE_SEALS, ROOT_KEY_ROTATED, STORAGE};
use crate::resources::hcl::Config;
use crate::tests::fixtures::{Cluster, from, start, unreachable};

const SEEDS: u64 = 60;

/// What Vault's data is sealed with.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Sealing {
    key: u32,
    has_seal: bool,
}

#[derive(Clone, Copy)]
struct Server {
    disk: Sealing,
    /// Whether the pod is configured with the seal, and whether with the seal disabled.
    has_seal: bool,
    has_disabled_seal: bool,
    is_open: bool,
    /// Whether it was unsealed for a migration that it has not made.
    will_migrate: bool,
}

struct History {
    random: StdRng,
    has_faults: bool,
    cluster: Cluster,
    secret: Value,
    template: Config,
    servers: [Server; 3],
    leader: Option<usize>,
    data: Sealing,
    /// Every key that has been in force.
    keys_in_force: Vec<u32>,
    keys_made: u32,
    /// The key with which a Vault without a seal challenges joining pods. Only a rekey without a seal changes it.
    challenge_key: u32,
    /// The key of a rekey that waits for its verification.
    unverified: Option<u32>,
    orders: usize,
    has_escrow: bool,
    wants_seal: bool,
    has_lost_record: bool,
}

/// The reconcile ends here: the operator was killed, or a call failed.
struct Interrupted;

fn share(key: u32) -> String {
    format!("key-{key};")
}

fn opens(shares: &[SecretString], key: u32) -> bool {
    shares.first().is_some_and(|first| first.expose_secret() == share(key))
}

impl History {
    fn new(seed: u64) -> Self {
        let cluster = Cluster::running(0);
        let data = Sealing { key: 0, has_seal: false };
        let server = Server {
            disk: data,
            has_seal: false,
            has_disabled_seal: false,
            is_open: true,
            will_migrate: false,
        };
        let mut history = Self {
            random: StdRng::seed_from_u64(seed),
            has_faults: true,
            template: cluster.workload().config,
            cluster,
            secret: secret(&[("vault-unseal-0", &share(0))]),
            servers: [server; 3],
            leader: Some(0),
            data,
            keys_in_force: vec![0],
            keys_made: 0,
            challenge_key: 0,
            unverified: None,
            orders: 0,
            has_escrow: seed.is_multiple_of(2),
            wants_seal: false,
            has_lost_record: false,
        };
        history.write_spec();
        history
    }

    fn happens(&mut self, percent: u32) -> bool {
        self.has_faults && self.random.random_range(0..100) < percent
    }

    fn write_spec(&mut self) {
        let escrow = self.has_escrow.then(|| json!({ "recipients": [RECIPIENT] }));
        let seal = json!({ "type": "transit", "disabled": !self.wants_seal });
        self.cluster.vault.spec.unseal = from(json!({ "seal": seal, "escrow": escrow }));
    }

    fn check(&self) {
        let keys = read(&self.secret);
        let holds = |entry: &SecretString, key| entry.expose_secret().contains(&share(key));
        for key in &self.keys_in_force {
            assert!(keys.entries.values().any(|entry| holds(entry, *key)), "key {key} is lost");
        }
        let readable = [vec![keys.shares.clone()], keys.fallbacks()].concat();
        for disk in self.servers.map(|server| server.disk).into_iter().chain([self.data]) {
            let is_open = disk.has_seal || readable.iter().any(|set| opens(set, disk.key));
            assert!(is_open, "no readable key opens {disk:?}");
        }
        if let Some(export) = keys.entries.get("rekey-keys.age").or(keys.entries.get("keys.age")) {
            assert!(holds(export, self.data.key), "a snapshot would be stored without its keys");
        }
    }

    /// Does something that can fail before or after it takes effect, while other faults go on.
    fn attempt(&mut self, effect: impl FnOnce(&mut Self)) -> Result<(), Interrupted> {
        if self.happens(4) {
            self.disturb();
        }
        if self.happens(12) {
            return Err(Interrupted);
        }
        effect(self);
        self.check();
        if self.happens(12) { Err(Interrupted) } else { Ok(()) }
    }

    fn edit(&mut self, seen: &Value, edit: &Edit) -> Result<(), Interrupted> {
        if self.secret != *seen {
            return Err(Interrupted);
        }
        self.attempt(|history| apply(&mut history.secret, edit))
    }

    fn record(&mut self, stamps: &[(&str, Option<&str>)]) -> Result<(), Interrupted> {
        self.attempt(|history| {
            stamps.iter().for_each(|(name, value)| history.cluster.record(name, *value))
        })
    }

    fn record_all(
        &mut self,
        stamps: impl IntoIterator<Item = (&'static str, String)>,
    ) -> Result<(), Interrupted> {
        let stamps = Vec::from_iter(stamps);
        self.record(&Vec::from_iter(
            stamps.iter().map(|(name, value)| (*name, Some(value.as_str()))),
        ))
    }

    fn disturb(&mut self) {
        let ordinal = self.random.random_range(0..3);
        match self.random.random_range(0..8) {
            0..=3 => self.stop(ordinal),
            4 => (0..3).for_each(|ordinal| self.stop(ordinal)),
            _ => self.elect(Some(ordinal)),
        }
    }

    fn stop(&mut self, ordinal: usize) {
        (self.servers[ordinal].is_open, self.servers[ordinal].will_migrate) = (false, false);
        if self.leader == Some(ordinal)
            || self.servers.iter().filter(|server| server.is_open).count() < 2
        {
            self.elect(None);
        }
    }

    /// Ends the leader's term, and lets `wanted` or any other open pod lead if there is a quorum.
    fn elect(&mut self, wanted: Option<usize>) {
        let open = Vec::from_iter((0..3).filter(|ordinal| self.servers[*ordinal].is_open));
        let any = open.get(self.random.random_range(0..open.len().max(1))).copied();
        self.leader =
            wanted.filter(|wanted| open.contains(wanted)).or(any).filter(|_| open.len() > 1);
        self.unverified = None;
        if let Some(leader) = self.leader.map(|ordinal| &mut self.servers[ordinal])
            && std::mem::take(&mut leader.will_migrate)
        {
            self.data.has_seal = leader.has_seal;
        }
        self.replicate();
    }

    fn replicate(&mut self) {
        let open = self.servers.iter_mut().filter(|server| server.is_open && self.leader.is_some());
        open.for_each(|server| server.disk = self.data);
    }

    fn observe(&mut self) {
        for server in &mut self.servers {
            server.is_open |= server.has_seal && server.disk.has_seal;
        }
        if self.leader.is_none() {
            self.elect(None);
        }
        self.replicate();
        for (ordinal, server) in (0..).zip(self.servers) {
            let differs = server.has_seal != server.disk.has_seal;
            let cannot_start =
                !server.is_open && differs && !server.has_seal && !server.has_disabled_seal;
            let leads = self.leader == Some(ordinal as usize);
            self.cluster.set(
                ordinal,
                match server.is_open {
                    _ if leads && differs => unreachable(),
                    _ if leads => State::Active,
                    true => State::Standby,
                    false => State::Sealed,
                },
            );
            if cannot_start {
                self.cluster.crash(ordinal);
            }
            let node = self.cluster.node(ordinal);
            node.has_wrong_seal = leads && differs;
            node.unseals_itself = server.has_seal && node.answers();
            node.migrates = differs && node.answers() && (server.will_migrate || !server.is_open);
        }
        let keys = read(&self.secret);
        let result =
            if opens(&keys.shares, self.challenge_key) { KeyCheck::Opens } else { KeyCheck::Stale };
        let spec = self.cluster.spec();
        let seen = &mut self.cluster.seen;
        seen.keys = Some(keys);
        seen.access =
            if seen.active().is_some() { Access::Granted("token".into()) } else { Access::Unknown };
        seen.key_check = (seen.needs_shares(&spec) && seen.active().is_some()).then_some(result);
    }

    /// One reconcile. Returns its reason, or its change.
    fn reconcile(&mut self) -> String {
        self.observe();
        let (plan, seen) = (self.cluster.plan(), self.secret.clone());
        let reason = match &plan.outcome {
            Ok(outcome) => outcome.reason().to_owned(),
            Err(failure) => failure.reason().to_owned(),
        };
        for step in &plan.steps {
            self.step(step, &seen).ok();
        }
        if let Some(children) = plan.children.filter(|_| !self.happens(10)) {
            self.cluster.seen.stateful_set = Some(Arc::new(children.stateful_set));
            self.template = children.workload.config;
            plan.change.map(|change| self.change(&change, &seen));
        }
        reason
    }

    fn step(&mut self, step: &Step, seen: &Value) -> Result<(), Interrupted> {
        let keys = read(seen);
        match step {
            Step::Unseal(ordinal, _) => self.attempt(|history| {
                let server = &mut history.servers[*ordinal as usize];
                let mut sets = [keys.shares.clone()].into_iter().chain(keys.fallbacks());
                server.is_open = sets.any(|set| opens(&set, server.disk.key));
                server.will_migrate = server.is_open && server.has_seal != server.disk.has_seal;
            }),
            Step::Stamp(ordinal, stamps) => self.attempt(|history| {
                stamps
                    .iter()
                    .for_each(|(name, value)| history.cluster.stamp(*ordinal, name, value));
            }),
            Step::Record(stamps) => self.record_all(stamps.clone()),
            Step::Keys(KeyStep::Export { tests_shares }) => {
                if *tests_shares && self.accepts(&keys.shares)? != Some(true) {
                    return Err(Interrupted);
                }
                self.edit(seen, &keys.export(&self.cluster.spec().escrow.unwrap(), start()))
            }
            Step::Keys(KeyStep::BeginMigration { order, seal, .. }) => self.record_all(
                spent(KeyOrder::MigrateSeal, order)
                    .into_iter()
                    .chain([(MIGRATING_TO, seal.clone())]),
            ),
            Step::Keys(KeyStep::SettleRekey) => {
                let (current, staged) =
                    (self.accepts(&keys.shares)?, self.accepts(&keys.shares_of(STAGED))?);
                self.edit(seen, &keys.settle(current, staged, start()).unwrap())
            }
            Step::Keys(KeyStep::EndMigration) => {
                self.record(&[(MIGRATING_TO, None), (POSSIBLE_SEALS, None)])
            }
            _ => Ok(()),
        }
    }

    fn change(&mut self, change: &Change, seen: &Value) -> Result<(), Interrupted> {
        let ordinal = |pod: &str| self.cluster.spec().names.ordinal(pod).unwrap();
        match change {
            Change::Replace { pod, .. } => {
                let ordinal = ordinal(pod);
                self.attempt(|history| {
                    history.stop(ordinal as usize);
                    history.cluster.spawn(ordinal, State::Sealed);
                    let server = &mut history.servers[ordinal as usize];
                    server.has_seal = history.template.seal == "transit";
                    server.has_disabled_seal = history.template.disabled_seal.is_some();
                })
            }
            Change::StepDown { .. } => self.attempt(|history| history.elect(None)),
            Change::Keys(change) => self.key_change(change, &read(seen), seen),
            other => panic!("{other}"),
        }
    }

    fn key_change(
        &mut self,
        change: &KeyChange,
        keys: &Keys,
        seen: &Value,
    ) -> Result<(), Interrupted> {
        match change {
            KeyChange::RotateRootKey { order } => self.record(&[(ROOT_KEY_ROTATED, Some(order))]),
            KeyChange::Rekey { order, .. } => {
                if self.accepts(&keys.shares)? != Some(true) {
                    return Err(Interrupted);
                }
                self.keys_made += 1;
                let (new, recipients) = (self.keys_made, self.cluster.spec().escrow);
                self.unverified = Some(new);
                let has_seal = self.data.has_seal;
                let edit = keys.stage_rekey(
                    order,
                    &[share(new).into()],
                    has_seal,
                    recipients.as_ref(),
                    start(),
                );
                let is_readable =
                    edit.plain.values().any(|entry| entry.expose_secret() == share(new));
                assert_eq!(is_readable, !(has_seal && self.has_escrow));
                self.edit(seen, &edit)?;
                self.attempt(|history| {
                    if history.unverified.take() == Some(new) {
                        history.data.key = new;
                        if !history.data.has_seal {
                            history.challenge_key = new;
                        }
                        history.keys_in_force.push(new);
                        history.replicate();
                    }
                })
            }
            KeyChange::RenameShares { has_seal } => {
                self.edit(seen, &keys.rename_shares(*has_seal).unwrap())
            }
            KeyChange::LockAway { has_seal } => {
                self.edit(seen, &keys.lock_away(*has_seal, start()))
            }
        }
    }

    fn accepts(&mut self, shares: &[SecretString]) -> Result<Option<bool>, Interrupted> {
        self.attempt(|history| history.unverified = None)?;
        self.leader.ok_or(Interrupted)?;
        Ok((!shares.is_empty()).then(|| opens(shares, self.data.key)))
    }

    /// The user does what the status asks, and now and then wants something new.
    fn user(&mut self, reason: &str) {
        match reason {
            "KeysStale" if self.has_lost_record => {
                order(&mut self.cluster, KeyOrder::Rekey, "");
                self.orders += 1;
            }
            "SealChangeRefused" => {
                // A migration to Shamir keys may end with a rekey.
                self.orders += usize::from(!self.wants_seal);
                order(
                    &mut self.cluster,
                    KeyOrder::MigrateSeal,
                    if self.wants_seal { "transit/" } else { "shamir/" },
                );
            }
            // Vault's log says that the data has the seal. The operator can miss that only if its record was lost.
            "PodFailed" if self.has_lost_record && !self.wants_seal => {
                self.wants_seal = true;
                self.write_spec();
            }
            "RecoveryKeysNeeded" => {
                let export = read(&self.secret).entries["keys.age"].expose_secret().to_owned();
                let export: Value =
                    serde_json::from_str(&export[export.find('{').unwrap()..]).unwrap();
                let entries = &export["stringData"];
                let key =
                    entries["vault-recovery-0"].as_str().or(entries["vault-unseal-0"].as_str());
                let plain = [("vault-recovery-0".into(), key.unwrap().into())].into();
                apply(&mut self.secret, &Edit { plain, ..Edit::default() });
            }
            _ => {}
        }
        if self.happens(4) {
            order(&mut self.cluster, KeyOrder::Rekey, "");
            self.orders += 1;
        }
        if self.happens(if reason == "Running" { 20 } else { 1 }) {
            self.wants_seal = !self.wants_seal;
            self.write_spec();
        }
        if self.happens(1) {
            self.cluster.vault.annotations_mut().clear();
        }
    }

    /// Deletes the record. The one that the operator makes anew has another UID.
    fn lose_record(&mut self) {
        self.has_lost_record = true;
        self.cluster.seen.record = None;
        self.cluster.record(STORAGE, Some("raft"));
        let uid = self.random.random::<u64>().to_string();
        self.cluster.record(ORDER, Some(&uid));
    }
}

#[test]
fn no_history_of_faults_leaves_a_vault_that_the_stored_keys_do_not_open() {
    let seeds = std::env::var("DECKHAND_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").unwrap();
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut rekeys, mut sealed) = (0, 0);
    for seed in seeds.unwrap_or(0..SEEDS) {
        println!("seed {seed}");
        let mut history = History::new(seed);
        for _ in 0..150 {
            let reason = history.reconcile();
            history.user(&reason);
            if history.happens(1) {
                history.lose_record();
            }
        }
        history.has_faults = false;
        let mut reasons = Vec::new();
        while !reasons.ends_with(&["Running".to_owned(), "Running".to_owned()]) {
            assert!(reasons.len() < 150, "it does not settle: {:?}", &reasons[140..]);
            reasons.push(history.reconcile());
            history.user(&reasons[reasons.len() - 1]);
        }
        let keys = read(&history.secret);
        assert_eq!(history.data.has_seal, history.wants_seal);
        assert!(history.template.disabled_seal.is_none() && !keys.has_staged_rekey());
        assert!(history.keys_in_force.len() <= history.orders + 1, "an order fired twice");
        match history.has_escrow && history.wants_seal {
            true => assert!(keys.shares.is_empty() && keys.fallbacks().is_empty()),
            false => assert!(opens(&keys.shares, history.data.key)),
        }
        rekeys += history.keys_in_force.len() - 1;
        sealed += usize::from(history.wants_seal);
    }
    assert!(rekeys > 0 && sealed > 0, "the histories did too little");
}
