//! Rotates the JWT secret, when the Secret that the spec names has another one than the members run on.
//!
//! Members mount a private copy with two secrets: they sign with the active one, and accept the passive one too.
//!
//! 1. The new secret becomes the passive one. The first time, the members restart in turn to mount both.
//! 2. The two are swapped.
//! 3. The old secret is dropped.
//!
//! A step is taken only once every member has loaded the one before, so no member signs with a secret that another
//! refuses. Each follows from the copy alone, so the user may name yet another secret, or the old one, at any time.

use crate::members::plan::rules::RoutineTasks;
use crate::model::arangodb::keys::value;
use crate::model::arangodb::{ArangoDb, Call, Keys, Request, jwt};
use crate::model::{Inputs, Member, Phase, SecretData, SecretWrite};
use crate::names::arangodb::{PASSIVE_TOKEN, TOKEN, key_copy_name};

pub fn rotate(inputs: &Inputs<'_, ArangoDb>, keys: &Keys, tasks: &mut RoutineTasks<Call>) {
    let Inputs { spec, record, view, .. } = *inputs;
    let Some(active) = value(keys.copy.as_ref(), TOKEN) else { return };
    // A Pod of kube-arangodb may mount the named Secret itself. Told to reload, it would sign with the new secret at once.
    let is_taking_over = record.members.iter().any(|member| member.inherited_pod.is_some());
    if is_taking_over {
        return;
    }
    let wanted = keys.named_secret().unwrap_or(active);
    let is_supported = jwt::older_version(record).is_none();
    if let Some(passive) = keys.passive_secret() {
        let loaded = |member: &Member| view.detail.jwt_secrets.get(&member.name);
        let is_rotating = wanted != active || passive != active;
        // After a downgrade of some members, the others must still follow the copy.
        let members = record
            .members
            .iter()
            .filter(|member| member.phase != Phase::Stopped && jwt::can_use_folder(member));
        // Between rotations a member that does not answer holds nothing up, since it starts with the copy as it is.
        let lags =
            |member: &&Member| loaded(member).map_or(is_rotating, |own| !own.is(active, passive));
        let lagging: Vec<_> = members.filter(lags).collect();
        // The kubelet takes a while to update the mounted files, so a server is told again until it has them.
        for member in lagging.iter().filter(|member| loaded(member).is_some()) {
            tasks.calls.push(Call { to: member.name.clone(), request: Request::ReloadJwtSecrets });
        }
        if let Some(member) = lagging.first() {
            return tasks.waiting.push(format!("{} has yet to load the JWT secrets", member.name));
        }
    }
    let data: SecretData = match keys.passive_secret() {
        _ if !is_supported => return,
        passive if passive.unwrap_or(active) != wanted => [(PASSIVE_TOKEN, wanted.into())].into(),
        _ if active != wanted => [(TOKEN, wanted.into()), (PASSIVE_TOKEN, active.into())].into(),
        _ => return,
    };
    tasks.secrets.push(SecretWrite::new(&key_copy_name(&spec.key), keys.copy.as_ref(), data, None));
}
