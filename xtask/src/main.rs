//! Builds, runs and tests Deckhand. Each command has a module of its name.

mod bench;
mod cargo;
mod cluster;
mod demo;
mod dist;
mod e2e;
mod gen_charts;
mod gen_crds;
mod gen_docs;
mod generated;
mod images;
mod installs;
mod kube_arangodb;
mod nextest;
mod oci;
mod older;
mod parts;
mod process;
mod push;
mod simulator;
mod soak;
mod test;
mod testbed;
mod tools;
mod workspace;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about = "Builds, runs and tests Deckhand")]
enum Command {
    /// Installs the operators into a cluster and shows each at work
    Demo(demo::Args),
    /// Runs everything that CI runs, on a cluster of its own
    Test(test::Args),
    /// Runs one operator's cluster tests on the running cluster
    E2e(e2e::Args),
    /// Runs the long tests
    Soak(soak::Args),
    /// Runs the benchmarks
    Bench(bench::Args),
    /// Starts, inspects and removes a local Kubernetes cluster
    #[command(subcommand)]
    Cluster(cluster::Command),
    /// Builds the operators' images, with no container engine
    Images(images::Args),
    /// Gathers binaries, images, charts, plain manifests and checksums in target/dist
    Dist(dist::Args),
    /// Writes charts/<name>/crds.yaml from the operators' types
    GenCrds(generated::Args),
    /// Copies what all charts share from charts/_base into each
    GenCharts(generated::Args),
    /// Writes docs/reference from the CRDs, the flags and the charts
    GenDocs(generated::Args),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Demo(args) => demo::run(&args),
        Command::Test(args) => match test::run(&args) {
            // Print no error, so that the count of tests stays the last line.
            Ok(tally) if tally.failed > 0 => return ExitCode::FAILURE,
            result => result.map(drop),
        },
        Command::E2e(args) => e2e::run(&args),
        Command::Soak(args) => soak::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Cluster(command) => cluster::run(command),
        Command::Images(args) => images::run(&args),
        Command::Dist(args) => dist::run(&args),
        Command::GenDocs(args) => gen_docs::run(&args),
        Command::GenCrds(args) => gen_crds::run(&args),
        Command::GenCharts(args) => gen_charts::run(&args),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_command_line_is_consistent() {
        super::Command::command().debug_assert();
    }
}
