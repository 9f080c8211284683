//! `explain`, for a Service, a target of injection, or the CA's Secret.

use std::sync::Arc;

use anyhow::{Result, bail};
use operator_core::pki::Certificate;
use operator_core::{Context, DryRun, Explanation, Key, Target, dry_run};

use crate::ca::observe::Contents;
use crate::ca::{self, Keeper};
use crate::controller::{self, Shared};
use crate::inject::spec::Kind;
use crate::inject::{self, Injector};
use crate::leaves::Issuer;
use crate::leaves::plan::Plan;
use crate::settings::Settings;

pub async fn explain(
    cx: &Context,
    settings: &Arc<Settings>,
    target: &Target,
) -> Result<Explanation> {
    // The CA has a word of its own because its namespace need not be one that the operator serves.
    let is_ca = target.kind.is_some() && target.may_be(&["ca"])
        || target.may_be(Kind::Secret.spellings()) && target.key() == settings.ca_secret;
    let kind = Kind::ALL.into_iter().find(|kind| target.may_be(kind.spellings()));
    let kind = match kind {
        _ if is_ca || target.may_be(&["service", "services", "svc"]) => None,
        Some(kind) if settings.options.inject_into.contains(&kind.setting()) => Some(kind),
        _ => bail!(
            "explain takes service/NAME, ca/{}, or an object of a kind in injectInto",
            settings.ca_secret.name
        ),
    };
    let shared = Shared::watch(cx, settings, kind.into_iter(), None);
    let run = dry_run(cx, &Keeper(shared.clone()), &shared.signing(), &settings.ca_secret).await?;
    if is_ca {
        return Ok(of_ca(&run, settings));
    }
    let record = run.observed.record.as_ref();
    shared.trust.set(match run.plan {
        Ok(ca::plan::Plan { trust: Some(trust), .. }) => trust,
        Ok(plan) => ca::without_signer(record, &format!("The operator has yet to {}", plan.step)),
        Err(failure) => ca::without_signer(record, failure.message()),
    });
    match shared.targets.first() {
        Some((kind, targets)) => {
            let key = if kind.is_namespaced() { target.key() } else { Key::new("", &target.name) };
            of_target(Injector { shared: shared.clone(), targets: targets.clone() }, &key).await
        }
        None => of_service(&shared, &target.key()).await,
    }
}

fn describe(certificate: &Certificate) -> String {
    format!("{}, valid until {}", certificate.common_name(), certificate.not_after())
}

fn of_ca(run: &DryRun<Keeper>, settings: &Settings) -> Explanation {
    let mut explanation = Explanation::of(format!("The CA in Secret {}", settings.ca_secret));
    if let Contents::Keys(keys) = &run.observed.contents {
        explanation.sees(format!("the CA {}", describe(keys.active.certificate())));
        keys.next.iter().for_each(|next| {
            explanation.sees(format!("the next CA {}", describe(next.certificate())))
        });
    }
    if let Some(record) = &run.observed.record {
        explanation.sees(format!("phase {}", record.phase.name()));
        record
            .roots
            .iter()
            .for_each(|root| explanation.sees(format!("in the bundle: {}", describe(root))));
        for name in &record.earlier {
            explanation
                .sees(format!("the earlier CA {name}, whose root stays wherever it is held"));
        }
    }
    for trace in &run.observed.survey.traces {
        explanation.sees(format!("a certificate of the CA {} in {}", trace.signer, trace.witness));
    }
    match &run.plan {
        Ok(plan) => {
            let advice = plan.trust.iter().filter_map(|trust| trust.awaits_restore.as_ref());
            advice.for_each(|advice| explanation.sees(advice));
            plan.ignored.iter().for_each(|order| explanation.sees(order));
            explanation.next(plan.step.to_string());
        }
        Err(failure) => explanation.next(format!("report {}: {failure}", failure.reason())),
    }
    explanation
}

async fn of_service(shared: &Arc<Shared>, key: &Key) -> Result<Explanation> {
    let issuer = Issuer::new(shared.clone(), controller::watch_secrets(shared));
    // With a note, the Secret is read and not guessed to be absent.
    shared.services.edit(key, |_| ());
    let run = dry_run(&shared.cx, &issuer, &shared.services.cache, key).await?;
    let mut explanation = Explanation::of(format!("Service {key}"));
    let secret = &run.object.secret_name;
    match run.observed.found.stored().map(|stored| stored.chain.first()) {
        None => explanation.sees(format!("no Secret {secret}")),
        Some(None) => explanation.sees(format!("Secret {secret}, with no certificate")),
        Some(Some(leaf)) => {
            let names = leaf.dns_names().join(", ");
            explanation.sees(format!(
                "Secret {secret}, with a certificate for {names}, valid until {}",
                leaf.not_after()
            ));
        }
    }
    match &run.observed.edition.trust.signer {
        Ok(signer) => explanation.sees(format!("the CA {}", describe(signer.certificate()))),
        Err(cause) => explanation.sees(format!("no CA: {cause}")),
    }
    if matches!(&run.plan, Ok(Plan::Keep(keep)) if keep.amend.is_some()) {
        explanation.next("put the Secret's other fields right, with no new key");
    }
    explanation.next(match run.plan {
        Ok(Plan::Keep(keep)) if keep.held => {
            "move to the new CA once clients have its root".to_owned()
        }
        Ok(Plan::Keep(crate::leaves::plan::Keep { until, .. }) | Plan::Rest(until)) => {
            format!("renew at {until}")
        }
        Ok(Plan::Issue(issue)) => format!(
            "issue a certificate with a new {} key, because {}",
            issue.key_type, issue.fault
        ),
        Err(failure) => format!("report {}: {failure}", failure.reason()),
    });
    Ok(explanation)
}

async fn of_target(injector: Injector, key: &Key) -> Result<Explanation> {
    let run = dry_run(&injector.shared.cx, &injector, &injector.targets.cache, key).await?;
    let mut explanation = Explanation::of(run.object.title());
    if let Some(bundle) = &run.observed.edition.trust.bundle {
        explanation.sees(format!("a bundle of {}", ca::plan::list(&bundle.roots)));
    }
    explanation.next(match run.plan {
        Ok(inject::plan::Plan::Leave(why)) => format!("leave it as it is, because {why}"),
        Ok(inject::plan::Plan::Write(_)) => "write the bundle into it".to_owned(),
        Err(failure) => format!("report {}: {failure}", failure.reason()),
    });
    Ok(explanation)
}
