//! Lets a new image in only after a Pod of its own has run it, so that a bad one stops no member.

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use operator_core::{Severity, pods};

use super::{Effect, Planner};
use crate::api::IMAGE_PROBE;
use crate::engine::Engine;
use crate::resources;

impl<E: Engine> Planner<'_, E> {
    pub(super) fn choose_image(&mut self) {
        let in_use = if self.image() == &self.spec.image { None } else { self.try_image() };
        for (name, pod) in &self.observed.pods {
            let spent = pod.labels().contains_key(IMAGE_PROBE) && Some(name) != in_use.as_ref();
            if spent && pod.metadata.deletion_timestamp.is_none() {
                self.effects.push(Effect::DeletePod(pod.clone()));
            }
        }
    }

    /// Returns the name of the probe while one is needed.
    fn try_image(&mut self) -> Option<String> {
        let (wanted, members) = (&self.spec.image, &self.ledger.members);
        let is_ready = |member| self.pod(member).is_some_and(|pod| pods::is_ready(pod));
        if self.ledger.cluster_id.is_none() && !members.iter().any(is_ready) {
            self.ledger.current_image = Some(wanted.clone());
            return None;
        }
        if let (Some(from), Ok(to)) = (self.ledger.lowest_version(), wanted.version.parse())
            && let Err(refusal) = E::check_upgrade(&from, &to)
        {
            self.block("UpgradeRefused", refusal);
            return None;
        }
        let runs_it =
            members.iter().any(|it| it.image == wanted.image && self.view.is_healthy(&it.name));
        let probe = resources::image_probe::<E>(self.spec);
        let name = probe.name_any();
        let live = self.observed.pods.get(&name);
        let fault = match live.map(|pod| (exit_code(pod), pods::fault(pod))) {
            state if runs_it || matches!(state, Some((Some(0), _))) => {
                self.ledger.current_image = Some(wanted.clone());
                self.event(
                    Severity::Normal,
                    "ImageAccepted",
                    format!("{} can be run", wanted.image),
                );
                return None;
            }
            Some((Some(_), _)) => Some(format!(
                "pod {name} failed: see kubectl logs {name}, and delete it to try again"
            )),
            Some((None, fault)) => fault,
            None => {
                self.effects.push(Effect::CreatePod(Box::new(probe)));
                None
            }
        };
        if let Some(fault) = fault {
            self.block(
                "BadImage",
                format!("No member is moved to {}, because {fault}", wanted.image),
            );
        }
        Some(name)
    }
}

fn exit_code(pod: &Pod) -> Option<i32> {
    let container = pod.status.as_ref()?.container_statuses.as_ref()?.first()?;
    Some(container.state.as_ref()?.terminated.as_ref()?.exit_code)
}
