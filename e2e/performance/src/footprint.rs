//! What an operator costs before it has any work.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use e2e_harness::Namespace;
use e2e_reliability::Kind;
use flate2::Compression;
use flate2::read::GzEncoder;
use serde_json::json;

use crate::RUNS;
use crate::contender::Contender;
use crate::table::{Samples, Table, rounded};

pub async fn run(ns: &Namespace) -> Result<()> {
    let heads =
        ["Operator", "Idle, MiB", "Ours over it", "Start to ready, s", "Image with gzip, MB"];
    let mut table = Table::new("footprint", &heads);
    for kind in Kind::OF_EACH_OPERATOR {
        let ours = Contender::ours(ns, kind, json!({})).await?;
        let (memory, starts) = idle(&ours).await?;
        let image = compressed(&ours.binary.with_extension("tar"))?;
        table.row(&[&format!("**{}**", ours.name), &memory, &"", &starts, &image])?;

        if let Some(peer) = Contender::peer(ns, kind).await? {
            let (theirs, _) = idle(&peer).await?;
            let binary = format!("{}, its binary alone", compressed(&peer.binary)?);
            table.row(&[&peer.name, &theirs, &memory.over(&theirs), &"", &binary])?;
        }
    }
    Ok(())
}

/// Resident memory, and for ours the time to ready. The peers' probes do not wait for their caches.
async fn idle(contender: &Contender) -> Result<(Samples, Samples)> {
    let (mut memory, mut starts) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let process = contender.start().await?;
        if contender.peer.is_none() {
            starts.push(process.ready().await?.as_secs_f64());
        }
        process.rested().await?;
        memory.push(process.resident_memory()?);
        process.during(contender.requests.count()).await?;
        process.stop().await?;
    }
    Ok((Samples::from_iter(memory), Samples::from_iter(starts)))
}

fn compressed(file: &Path) -> Result<String> {
    let mut packed = GzEncoder::new(File::open(file)?, Compression::default());
    Ok(rounded(f64::from(u32::try_from(io::copy(&mut packed, &mut io::sink())?)?) / 1e6))
}
