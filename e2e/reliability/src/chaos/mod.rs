//! All five operators under writers, while pods, operators, nodes and the API server fail at random.
//!
//! Faults come one at a time, since Redis promises no more. After each, everything must settle with nothing lost.

mod faults;
mod leaks;
mod usage;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use e2e_harness::programs::{Part, report};
use e2e_harness::{Namespace, Operator, eventually};
use faults::Fault;
use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use serde_json::json;
use usage::Usage;

use crate::{Kind, Step, Tenant, seeded};

const MINUTES: &str = "DECKHAND_CHAOS_MINUTES";
const PACE: Duration = Duration::from_millis(500);

pub fn part() -> Part {
    Part::soak("chaos", "Thirty minutes of random faults, with all five under writers", run).alone()
}

struct World {
    ns: Namespace,
    operators: Vec<Operator>,
    tenants: Vec<(Kind, Box<dyn Tenant>)>,
    writes: Cell<usize>,
}

async fn run(ns: &Namespace) -> Result<()> {
    let minutes = std::env::var(MINUTES).map_or(Ok(30), |it| it.parse()).context(MINUTES)?;
    let (half, mut random) = (Duration::from_mins(minutes) / 2, seeded(rand::random())?);
    let (world, mut tally) = (World::start(ns).await?, BTreeMap::new());

    world.suffer(&Fault::ALL, half, &mut random, &mut tally).await?;
    // Only a process that lives on can show a leak.
    let before = try_join_all(world.operators.iter().map(Usage::of)).await?;
    world.suffer(&Fault::SPARING_OPERATORS, half, &mut random, &mut tally).await?;
    report("faults", format!("{tally:?}"));
    report("acknowledged writes, none lost", world.writes.get());
    for (operator, before) in world.operators.iter().zip(before) {
        report(operator.name(), before.is_kept_by(operator).await?);
    }
    let secrets = leaks::assert_none(ns, &world.operators).await?;
    report("secret values that appear nowhere else", secrets);
    Ok(())
}

impl World {
    async fn start(ns: &Namespace) -> Result<Self> {
        ns.reserve_cpu().await?;
        let install = async |kind: Kind| {
            // With the chart's own Lease.
            let values = json!({ "settings": kind.values()["settings"] });
            let operator = ns.install(kind.operator(), values).await?;
            // An API server that has just started denies everything until it has read the roles.
            operator.expect_in_log("is forbidden: User");
            anyhow::Ok(operator)
        };
        let operators = try_join_all(Kind::OF_EACH_OPERATOR.map(install)).await?;
        let create = async |kind: Kind| {
            let tenant = kind.tenant(ns, kind.name()).await?;
            tenant.take(ns, Step::Create).await?;
            if kind == Kind::Vault {
                tenant.take(ns, Step::Grow).await?;
            }
            anyhow::Ok((kind, tenant))
        };
        let tenants = try_join_all(Kind::ALL.map(create)).await?;
        Ok(Self { ns: ns.clone(), operators, tenants, writes: Cell::new(0) })
    }

    /// Deals the faults like cards, so that each comes up.
    async fn suffer(
        &self,
        faults: &[Fault],
        time: Duration,
        random: &mut StdRng,
        tally: &mut BTreeMap<Fault, usize>,
    ) -> Result<()> {
        let (start, mut deck) = (Instant::now(), Vec::new());
        while start.elapsed() < time {
            if deck.is_empty() {
                deck = faults.to_vec();
                deck.shuffle(random);
            }
            let (fault, began) = (deck.swap_remove(0), Instant::now());
            let what = self.round(fault, random).await.with_context(|| format!("{fault:?}"))?;
            println!("  {what}: all is well after {:.0?}", began.elapsed());
            *tally.entry(fault).or_default() += 1;
        }
        Ok(())
    }

    async fn round(&self, fault: Fault, random: &mut StdRng) -> Result<String> {
        let is_over = Cell::new(false);
        let trouble = async {
            let what = fault.strike(&self.ns, &self.operators, random).await?;
            for operator in &self.operators {
                eventually(operator.name(), async || operator.leader().await).await?;
            }
            let settled = try_join_all(self.tenants.iter().map(|(_, it)| it.settled())).await;
            is_over.set(true);
            settled.context(what.clone()).map(|_| what)
        };
        let writers = self.tenants.iter().map(|(kind, it)| self.keep_busy(*kind, &**it, &is_over));
        let (what, _) = tokio::try_join!(trouble, try_join_all(writers))?;
        for (kind, tenant) in &self.tenants {
            tenant.verify().await.with_context(|| format!("{kind:?} after {what}"))?;
        }
        Ok(what)
    }

    async fn keep_busy(&self, kind: Kind, tenant: &dyn Tenant, is_over: &Cell<bool>) -> Result<()> {
        match kind {
            // These have no server. Their operators get one piece of work as the fault begins.
            Kind::Certificate => {
                eventually("a new Secret", async || tenant.undergo(Step::FailOver).await).await
            }
            Kind::Reload => tenant.write().await,
            _ => {
                while !is_over.get() {
                    tenant.write().await.with_context(|| format!("writing to {kind:?}"))?;
                    self.writes.set(self.writes.get() + 1);
                    tokio::time::sleep(PACE).await;
                }
                Ok(())
            }
        }
    }
}
