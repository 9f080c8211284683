//! The operator's own flags.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::ensure;
use clap::builder::{BoolishValueParser, ValueParser};
use clap::{Arg, ArgAction, Args, ValueEnum};
use operator_core::parse_duration;

use crate::api::{self, Kind, Store};

/// In `--vault-allowed-paths`, stands for every path.
pub const ALL_PATHS: &str = "*";

/// The flags of this operator alone. Those that the Go reloaders have keep their names.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None, mut_args = go_booleans)]
pub struct Settings {
    /// How often each Vault path is read
    #[arg(long, env = "DECKHAND_RELOADER_RUN_PERIOD", default_value = "60s", value_parser = parse_duration, value_name = "DURATION")]
    pub reloader_run_period: Duration,

    /// The only Vault paths that are watched, as prefixes in which {namespace} is the workload's, or * for all [default: none]
    #[arg(
        long,
        env = "DECKHAND_VAULT_ALLOWED_PATHS",
        value_delimiter = ',',
        value_name = "PREFIXES"
    )]
    pub vault_allowed_paths: Vec<String>,

    /// How long a workload's sources must rest before it rolls. It waits ten times this at most
    #[arg(long, env = "DECKHAND_SETTLE", default_value = "1s", value_parser = parse_duration, value_name = "DURATION")]
    pub settle: Duration,

    /// How many rollouts may start in a second
    #[arg(long, env = "DECKHAND_ROLLOUT_RATE", default_value = "20", value_name = "NUMBER")]
    pub rollout_rate: f64,

    /// How many rollouts may run at once [default: any number]
    #[arg(long, env = "DECKHAND_MAX_CONCURRENT_ROLLOUTS", value_name = "COUNT")]
    pub max_concurrent_rollouts: Option<NonZeroU32>,

    /// How long an unfinished rollout counts as running
    #[arg(long, env = "DECKHAND_ROLLOUT_TIMEOUT", default_value = "5m", value_parser = parse_duration, value_name = "DURATION")]
    pub rollout_timeout: Duration,

    /// Counts only the keys of a Secret or ConfigMap that the workload names
    #[arg(long, env = "DECKHAND_KEY_LEVEL")]
    pub key_level: bool,

    /// The Secret in the operator's namespace that holds the key of the fingerprints
    #[arg(
        long,
        env = "DECKHAND_KEY_SECRET",
        default_value = "secret-reloader-key",
        value_name = "NAME"
    )]
    pub key_secret: String,

    /// What tells the pods which Secret or ConfigMap changed
    #[arg(
        long,
        env = "DECKHAND_RELOAD_STRATEGY",
        default_value = "annotations",
        value_name = "STRATEGY"
    )]
    pub reload_strategy: Strategy,

    /// Treats a workload with no auto annotation as if it had a true one, Jobs and CronJobs aside
    #[arg(long, env = "DECKHAND_AUTO_RELOAD_ALL")]
    pub auto_reload_all: bool,

    /// Rolls when a source that was absent appears
    #[arg(long, env = "DECKHAND_RELOAD_ON_CREATE")]
    pub reload_on_create: bool,

    /// Rolls when a Secret or ConfigMap is deleted
    #[arg(long, env = "DECKHAND_RELOAD_ON_DELETE")]
    pub reload_on_delete: bool,

    /// Serves Argo Rollouts too
    #[arg(long = "is-Argo-Rollouts", env = "DECKHAND_IS_ARGO_ROLLOUTS")]
    pub is_argo_rollouts: bool,

    /// Namespaces to leave alone, separated by commas
    #[arg(
        long,
        env = "DECKHAND_NAMESPACES_TO_IGNORE",
        value_delimiter = ',',
        value_name = "NAMES"
    )]
    pub namespaces_to_ignore: Vec<String>,

    /// Serves only namespaces with these labels
    #[arg(long, env = "DECKHAND_NAMESPACE_SELECTOR", value_name = "SELECTOR")]
    namespace_selector: Vec<String>,

    /// Watches only Secrets and ConfigMaps with these labels
    #[arg(long, env = "DECKHAND_RESOURCE_LABEL_SELECTOR", value_name = "SELECTOR")]
    resource_label_selector: Vec<String>,

    /// Kinds of source that are never read
    #[arg(long, env = "DECKHAND_RESOURCES_TO_IGNORE", value_delimiter = ',', ignore_case = true,
          value_parser = ["secrets", "configmaps"], value_name = "KINDS")]
    resources_to_ignore: Vec<String>,

    /// Kinds of workload that are never read
    #[arg(long, env = "DECKHAND_IGNORED_WORKLOAD_TYPES", value_delimiter = ',',
          value_parser = ["jobs", "cronjobs"], value_name = "KINDS")]
    ignored_workload_types: Vec<String>,

    /// Posts to this address instead of rolling
    #[arg(long, env = "DECKHAND_WEBHOOK_URL", hide_env_values = true, value_name = "URL")]
    pub webhook_url: Option<String>,

    #[command(flatten, next_help_heading = "Names of annotations")]
    pub names: Names,

    #[command(flatten)]
    inherited: Inherited,
}

/// The annotations that Reloader lets its administrator rename.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct Names {
    /// Opts in for every Secret and ConfigMap that is referred to
    #[arg(
        long = "auto-annotation",
        env = "DECKHAND_AUTO_ANNOTATION",
        default_value = "reloader.stakater.com/auto"
    )]
    pub auto: String,
    /// Opts in for every Secret that is referred to
    #[arg(
        long = "secret-auto-annotation",
        env = "DECKHAND_SECRET_AUTO_ANNOTATION",
        default_value = "secret.reloader.stakater.com/auto"
    )]
    pub secret_auto: String,
    /// Opts in for every ConfigMap that is referred to
    #[arg(
        long = "configmap-auto-annotation",
        env = "DECKHAND_CONFIGMAP_AUTO_ANNOTATION",
        default_value = "configmap.reloader.stakater.com/auto"
    )]
    pub config_map_auto: String,
    /// Lists Secrets
    #[arg(
        long = "secret-annotation",
        env = "DECKHAND_SECRET_ANNOTATION",
        default_value = "secret.reloader.stakater.com/reload"
    )]
    pub secret_list: String,
    /// Lists ConfigMaps
    #[arg(
        long = "configmap-annotation",
        env = "DECKHAND_CONFIGMAP_ANNOTATION",
        default_value = "configmap.reloader.stakater.com/reload"
    )]
    pub config_map_list: String,
    /// Opts in for the sources that carry the match annotation
    #[arg(
        long = "auto-search-annotation",
        env = "DECKHAND_AUTO_SEARCH_ANNOTATION",
        default_value = "reloader.stakater.com/search"
    )]
    pub search: String,
    /// Marks a source for workloads that search
    #[arg(
        long = "search-match-annotation",
        env = "DECKHAND_SEARCH_MATCH_ANNOTATION",
        default_value = "reloader.stakater.com/match"
    )]
    pub matches: String,
    /// Marks a source that rolls nothing
    #[arg(
        long = "ignore-annotation",
        env = "DECKHAND_IGNORE_ANNOTATION",
        default_value = "reloader.stakater.com/ignore"
    )]
    pub ignore: String,
    /// Delays a Deployment's rollout
    #[arg(
        long = "pause-deployment-annotation",
        env = "DECKHAND_PAUSE_DEPLOYMENT_ANNOTATION",
        default_value = "deployment.reloader.stakater.com/pause-period"
    )]
    pub pause: String,
    /// Marks a Deployment that Reloader left paused
    #[arg(
        long = "pause-deployment-time-annotation",
        env = "DECKHAND_PAUSE_DEPLOYMENT_TIME_ANNOTATION",
        default_value = "deployment.reloader.stakater.com/paused-at"
    )]
    pub paused_at: String,
}

/// Flags of the Go reloaders that have nothing to set here.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
struct Inherited {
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

/// Lets every switch take `=true` and `=false`.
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

impl Settings {
    pub fn checked(mut self) -> anyhow::Result<Self> {
        ensure!(
            !self.inherited.enable_csi_integration,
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
            *list = api::items(&list.join(",")).map(String::from).collect();
        }
        for prefix in self.vault_allowed_paths.iter_mut().filter(|prefix| *prefix != ALL_PATHS) {
            *prefix = prefix.trim_matches('/').to_owned();
            ensure!(
                !prefix.replace("{namespace}", "").contains(['{', '}', '*'])
                    && !prefix.split('/').any(|segment| matches!(segment, "" | "." | "..")),
                "--vault-allowed-paths takes plain prefixes with {{namespace}}, or * alone, not {prefix:?}"
            );
        }
        let Inherited { collector_sync_period, enable_pprof, pprof_addr, .. } = &self.inherited;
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

    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        [Kind::Deployment, Kind::StatefulSet, Kind::DaemonSet, Kind::CronJob, Kind::Job]
            .into_iter()
            .filter(|kind| !self.ignored_workload_types.iter().any(|it| it == kind.spellings()[1]))
            .chain(self.is_argo_rollouts.then_some(Kind::Rollout))
    }

    pub fn reads(&self, store: Store) -> bool {
        let plural = format!("{store}s");
        !self.resources_to_ignore.iter().any(|it| it.eq_ignore_ascii_case(&plural))
    }

    pub fn namespace_selector(&self) -> Option<String> {
        selector(&self.namespace_selector)
    }

    pub fn resource_selector(&self) -> Option<String> {
        selector(&self.resource_label_selector)
    }

    #[cfg(test)]
    pub fn of(arguments: &[&str]) -> anyhow::Result<Self> {
        use clap::FromArgMatches;
        let command = Self::augment_args(clap::Command::new("test").no_binary_name(true));
        Self::from_arg_matches(&command.try_get_matches_from(arguments)?)?.checked()
    }
}

/// A label selector, from one that may also hold Reloader's `key:value`, `key:*` and `key=*`.
fn selector(given: &[String]) -> Option<String> {
    let given = given.join(",");
    let terms = api::items(&given).map(|term| {
        let term = term.replacen(':', "=", 1);
        term.strip_suffix("=*").unwrap_or(&term).to_owned()
    });
    Some(terms.collect::<Vec<_>>().join(",")).filter(|selector| !selector.is_empty())
}

/// A variable that is set and not empty.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reloaders_flags_are_taken_as_its_chart_writes_them() {
        let settings = Settings::of(&[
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
        assert!(settings.reload_on_create && !settings.reload_on_delete && !settings.key_level);
        assert_eq!(Store::ALL.map(|store| settings.reads(store)), [true, false]);
        assert_eq!(settings.kinds().skip(3).collect::<Vec<_>>(), [Kind::Rollout]);
        assert_eq!(settings.namespace_selector().unwrap(), "a=b,c,d,e in (f,g)");
        assert_eq!(settings.resource_selector(), None);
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
            let error = Settings::of(&[argument]).unwrap_err().to_string();
            assert!(error.contains(argument.split('=').next().unwrap()), "{error}");
        }
    }

    #[test]
    fn no_vault_path_is_allowed_by_default() {
        assert!(Settings::of(&[]).unwrap().vault_allowed_paths.is_empty());
        let settings = Settings::of(&["--vault-allowed-paths=/kv/{namespace}/, *"]).unwrap();
        assert_eq!(settings.vault_allowed_paths, ["kv/{namespace}", ALL_PATHS]);
    }
}
