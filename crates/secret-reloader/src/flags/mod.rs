//! The operator's own flags. Each is also an environment variable: `--settle` is `DECKHAND_SETTLE`.
//!
//! A source is a Secret, a ConfigMap or a Vault path whose changes reload a workload. The Go reloaders are the two that
//! this operator replaces: Stakater's Reloader and bank-vaults'.

pub mod go_arguments;

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, ValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum};
use operator_core::parse_duration;

use crate::names::{Kind, Store, syntax};

/// The value of `--vault-allowed-paths` that allows every path.
pub const ALL_PATHS: &str = "*";

/// The flags that only this operator has. A flag that a Go reloader also has keeps its name.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, mut_args = |flag| with_variable(go_booleans(flag)))]
pub struct Flags {
    /// How often each Vault path is read
    #[arg(long, default_value = "60s", value_parser = parse_duration, value_name = "DURATION")]
    pub reloader_run_period: Duration,

    /// The only Vault paths that are watched, as prefixes in which {namespace} is the workload's, or * for all [default: none]
    #[arg(long, value_delimiter = ',', value_name = "PREFIXES")]
    pub vault_allowed_paths: Vec<String>,

    /// How long a workload's sources must rest before it rolls. It waits ten times this at most
    #[arg(long, default_value = "1s", value_parser = parse_duration, value_name = "DURATION")]
    pub settle: Duration,

    /// How many rollouts may start in a second
    #[arg(long, default_value = "20", value_name = "NUMBER")]
    pub rollout_rate: f64,

    /// How many rollouts may run at once [default: any number]
    #[arg(long, value_name = "COUNT")]
    pub max_concurrent_rollouts: Option<NonZeroU32>,

    /// How long an unfinished rollout counts as running
    #[arg(long, default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    pub rollout_timeout: Duration,

    /// Counts only the keys of a Secret or ConfigMap that the workload names
    #[arg(long)]
    pub key_level: bool,

    /// The Secret in the operator's namespace that holds the key of the fingerprints
    #[arg(long, default_value = "secret-reloader-key", value_name = "NAME")]
    pub key_secret: String,

    /// What tells the pods which Secret or ConfigMap changed
    #[arg(long, default_value = "annotations", value_name = "STRATEGY")]
    pub reload_strategy: Strategy,

    /// Treats a workload with no auto annotation as if it had a true one, Jobs and CronJobs aside
    #[arg(long)]
    pub auto_reload_all: bool,

    /// Rolls when a source that was absent appears
    #[arg(long)]
    pub reload_on_create: bool,

    /// Rolls when a Secret or ConfigMap is deleted
    #[arg(long)]
    pub reload_on_delete: bool,

    /// Serves Argo Rollouts too
    #[arg(long = "is-Argo-Rollouts")]
    pub is_argo_rollouts: bool,

    /// Namespaces to leave alone, separated by commas
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub namespaces_to_ignore: Vec<String>,

    /// Serves only namespaces with these labels
    #[arg(long, value_name = "SELECTOR")]
    namespace_selector: Vec<String>,

    /// Watches only Secrets and ConfigMaps with these labels
    #[arg(long, value_name = "SELECTOR")]
    resource_label_selector: Vec<String>,

    /// Kinds of source that are never read
    #[arg(long, value_delimiter = ',', ignore_case = true,
          value_parser = ["secrets", "configmaps"], value_name = "KINDS")]
    resources_to_ignore: Vec<String>,

    /// Kinds of workload that are never read
    #[arg(long, value_delimiter = ',',
          value_parser = ["jobs", "cronjobs"], value_name = "KINDS")]
    ignored_workload_types: Vec<String>,

    /// Posts to this address instead of rolling
    #[arg(long, hide_env_values = true, value_name = "URL")]
    pub webhook_url: Option<String>,

    #[command(flatten, next_help_heading = "Names of annotations")]
    pub annotations: AnnotationNames,

    #[command(flatten)]
    ineffective: Ineffective,
}

/// The names of the annotations that Stakater's Reloader lets an administrator rename.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct AnnotationNames {
    /// On a workload: reload it when any Secret or ConfigMap that it uses changes
    #[arg(long = "auto-annotation", default_value = "reloader.stakater.com/auto")]
    pub auto: String,
    /// On a workload: reload it when any Secret that it uses changes
    #[arg(long = "secret-auto-annotation", default_value = "secret.reloader.stakater.com/auto")]
    pub secret_auto: String,
    /// On a workload: reload it when any ConfigMap that it uses changes
    #[arg(
        long = "configmap-auto-annotation",
        default_value = "configmap.reloader.stakater.com/auto"
    )]
    pub config_map_auto: String,
    /// On a workload: names the Secrets whose changes reload it
    #[arg(long = "secret-annotation", default_value = "secret.reloader.stakater.com/reload")]
    pub secret_list: String,
    /// On a workload: names the ConfigMaps whose changes reload it
    #[arg(long = "configmap-annotation", default_value = "configmap.reloader.stakater.com/reload")]
    pub config_map_list: String,
    /// On a workload: reload it for those of its Secrets and ConfigMaps that have the match annotation
    #[arg(long = "auto-search-annotation", default_value = "reloader.stakater.com/search")]
    pub search: String,
    /// On a Secret or ConfigMap: its changes reload the workloads that have the search annotation
    #[arg(long = "search-match-annotation", default_value = "reloader.stakater.com/match")]
    pub matches: String,
    /// On a Secret or ConfigMap: its changes reload nothing
    #[arg(long = "ignore-annotation", default_value = "reloader.stakater.com/ignore")]
    pub ignore: String,
    /// Delays a Deployment's rollout
    #[arg(
        long = "pause-deployment-annotation",
        default_value = "deployment.reloader.stakater.com/pause-period"
    )]
    pub pause: String,
    /// Marks a Deployment that Reloader left paused
    #[arg(
        long = "pause-deployment-time-annotation",
        default_value = "deployment.reloader.stakater.com/paused-at"
    )]
    pub paused_at: String,
}

/// Flags of the Go reloaders that have no effect here. They are accepted, so that an existing
/// command line still starts, except for one that asks for the CSI integration.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
struct Ineffective {
    #[arg(long, hide = true)]
    collector_sync_period: Option<String>,
    #[arg(long, hide = true)]
    sync_after_restart: bool,
    #[arg(long, hide = true)]
    enable_pprof: bool,
    #[arg(long, hide = true)]
    pprof_addr: Option<String>,
    #[arg(long, hide = true)]
    enable_csi_integration: bool,
}

#[derive(ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Annotations,
    EnvVars,
}

/// Lets a flag be set by its `DECKHAND_` variable too, unless the flag is hidden from `--help`.
fn with_variable(flag: Arg) -> Arg {
    let name = flag.get_long().unwrap_or_default().replace('-', "_").to_uppercase();
    if flag.is_hide_set() { flag } else { flag.env(format!("DECKHAND_{name}")) }
}

/// Lets a switch take `=true` and `=false`, as Go's flags do.
fn go_booleans(argument: Arg) -> Arg {
    if !matches!(argument.get_action(), ArgAction::SetTrue) {
        return argument;
    }
    argument
        .action(ArgAction::Set)
        .value_parser(ValueParser::new(BoolishValueParser::new()))
        .value_name("BOOL")
        .num_args(0..=1)
        .require_equals(true)
        .default_value("false")
        .default_missing_value("true")
}

impl Flags {
    /// Refuses values that cannot work, normalises the lists, and warns of flags that have no
    /// effect.
    pub fn checked(mut self) -> anyhow::Result<Self> {
        ensure!(
            !self.ineffective.enable_csi_integration,
            "--enable-csi-integration is not supported: have the CSI driver sync to a Secret, and watch that"
        );
        ensure!(
            self.reloader_run_period >= Duration::from_millis(100),
            "--reloader-run-period must be at least 100ms"
        );
        ensure!(
            (0.001..=10_000.0).contains(&self.rollout_rate),
            "--rollout-rate must be between 0.001 and 10000"
        );
        for list in [&mut self.vault_allowed_paths, &mut self.namespaces_to_ignore] {
            *list = syntax::items(&list.join(",")).map(String::from).collect();
        }
        for prefix in self.vault_allowed_paths.iter_mut().filter(|prefix| *prefix != ALL_PATHS) {
            *prefix = prefix.trim_matches('/').to_owned();
            ensure!(
                !prefix.replace("{namespace}", "").contains(['{', '}', '*'])
                    && !prefix.split('/').any(|segment| matches!(segment, "" | "." | "..")),
                "--vault-allowed-paths takes plain prefixes with {{namespace}}, or * alone, not {prefix:?}"
            );
        }
        let Ineffective { collector_sync_period, enable_pprof, pprof_addr, .. } = &self.ineffective;
        for (given, flag, why) in [
            (collector_sync_period.is_some(), "--collector-sync-period", "workloads are watched"),
            (*enable_pprof, "--enable-pprof", "there is no profiler"),
            (pprof_addr.is_some(), "--pprof-addr", "there is no profiler"),
        ] {
            if given {
                tracing::warn!("{flag} has no effect: {why}");
            }
        }
        self.webhook_url.take_if(|url| url.is_empty());
        Ok(self)
    }

    /// The kinds of workload that the operator watches.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job]
            .into_iter()
            .filter(|kind| {
                !self.ignored_workload_types.iter().any(|ignored| ignored == kind.spellings()[1])
            })
            .chain(self.is_argo_rollouts.then_some(Kind::Rollout))
    }

    /// Whether the operator watches this kind of source.
    pub fn reads(&self, store: Store) -> bool {
        let plural = format!("{store}s");
        !self.resources_to_ignore.iter().any(|ignored| ignored.eq_ignore_ascii_case(&plural))
    }

    pub fn namespace_selector(&self) -> Option<String> {
        selector(&self.namespace_selector)
    }

    pub fn resource_selector(&self) -> Option<String> {
        selector(&self.resource_label_selector)
    }
}

/// Converts the given terms to a label selector. They may use Reloader's forms `key:value`, `key:*`
/// and `key=*`.
fn selector(given: &[String]) -> Option<String> {
    let given = given.join(",");
    let terms = syntax::items(&given).map(|term| {
        let term = term.replacen(':', "=", 1);
        term.strip_suffix("=*").unwrap_or(&term).to_owned()
    });
    Some(terms.collect::<Vec<_>>().join(",")).filter(|selector| !selector.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::fixtures::parse_flags;

    #[test]
    fn each_documented_flag_has_a_variable_of_the_same_name() {
        let command = Flags::augment_args(clap::Command::new("test"));
        let variable = |long| {
            command.get_arguments().find(|flag| flag.get_long() == Some(long)).unwrap().get_env()
        };
        assert_eq!(variable("settle").unwrap(), "DECKHAND_SETTLE");
        assert_eq!(variable("is-Argo-Rollouts").unwrap(), "DECKHAND_IS_ARGO_ROLLOUTS");
        assert_eq!(variable("configmap-annotation").unwrap(), "DECKHAND_CONFIGMAP_ANNOTATION");
        assert_eq!(variable("enable-pprof"), None);
    }

    #[test]
    fn reloaders_flags_are_taken_as_its_chart_writes_them() {
        let flags = parse_flags(&[
            "--is-Argo-Rollouts=true",
            "--reload-on-create",
            "--reload-on-delete=false",
            "--sync-after-restart=true",
            "--enable-pprof",
            "--resources-to-ignore=configMaps",
            "--ignored-workload-types=jobs,cronjobs",
            "--namespace-selector=a:b,c:*,d=*,e in (f,g)",
        ])
        .unwrap();
        assert!(flags.reload_on_create && !flags.reload_on_delete && !flags.key_level);
        assert_eq!(Store::ALL.map(|store| flags.reads(store)), [true, false]);
        assert_eq!(flags.kinds().skip(3).collect::<Vec<_>>(), [Kind::Rollout]);
        assert_eq!(flags.namespace_selector().unwrap(), "a=b,c,d,e in (f,g)");
        assert_eq!(flags.resource_selector(), None);
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_name() {
        for argument in [
            "--enable-csi-integration=true",
            "--reloader-run-period=0",
            "--rollout-rate=NaN",
            "--vault-allowed-paths=secret/{team}",
            "--vault-allowed-paths=secret/*",
            "--vault-allowed-paths=/",
            "--vault-allowed-paths=secret/../a",
            "--reload-strategy=restart",
            "--no-such-flag=1",
        ] {
            let error = parse_flags(&[argument]).unwrap_err().to_string();
            assert!(error.contains(argument.split('=').next().unwrap()), "{error}");
        }
    }

    #[test]
    fn no_vault_path_is_allowed_by_default() {
        assert!(parse_flags(&[]).unwrap().vault_allowed_paths.is_empty());
        let flags = parse_flags(&["--vault-allowed-paths=/kv/{namespace}/, *"]).unwrap();
        assert_eq!(flags.vault_allowed_paths, ["kv/{namespace}", ALL_PATHS]);
    }
}
