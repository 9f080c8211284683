//! `bench`: measures the operators as they are shipped. It reports figures and judges none.

use anyhow::Result;

use crate::cargo::Profile;
use crate::parts;

#[derive(clap::Args)]
pub struct Args {
    /// How the operators are built. Only release figures mean anything
    #[arg(long, default_value = "release")]
    profile: Profile,
    #[command(flatten)]
    parts: parts::Args,
}

pub fn run(args: &Args) -> Result<()> {
    let parts = parts::select("bench", &args.parts)?;
    if args.parts.list {
        parts::list(&parts);
        return Ok(());
    }
    parts::run(&parts, &args.parts, args.profile, |_| Ok(()))
}
