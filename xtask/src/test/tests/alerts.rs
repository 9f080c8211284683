//! Tests each chart's alerts with promtool, on series that should fire them and on series that should not.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::charts::render_objects;
use crate::tools;
use crate::workspace::{self, OPERATORS};

/// Each case is an alert, the series that it reads, values that must fire it, and values that must not. The
/// values cover two hours, one a minute.
#[rustfmt::skip]
const CASES: [[&str; 4]; 23] = [
    ["OperatorDown", "up{}", "0x120", "1x120"],
    ["NoLeader", "leader_election_master_status{}", "0x120", "1x120"],
    ["ReconcilesFailing", "controller_runtime_reconcile_errors_total{}", "0+1x120", "0x110 3x10"],
    ["OperatorBug", "controller_runtime_reconcile_panics_total{}", "0x100 1x20", "1x120"],
    ["ResourceNotReady", "deckhand_resource_condition{type='Ready',}", "0x120", "1x115 0x5"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='Stalled',}", "1x120", "0x120"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='Degraded',}", "1x120", "0x115 1x5"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='BackupFailed',}", "1x120", "0x120"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='Alarm',}", "1x120", "0x120"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='ServerRefusing',}", "1x120", "0x115 1x5"],
    ["RedisFailoverBlocked", "deckhand_redis_failover_blocked{}", "0x115 1x5", "0x120"],
    ["RedisDataLost", "deckhand_redis_promotions_total{reason='DataLost',}", "0x100 1x20", "1x120"],
    ["VaultSealed", "deckhand_vault_sealed_pods{}", "2x120", "0x115 1x5"],
    ["VaultCertificateExpiring", "deckhand_vault_certificate_expiry_timestamp_seconds{}", "500000x120", "700000x120"],
    ["VaultUpkeepFailing", "deckhand_resource_condition{type='Configured',}", "0x120", "1x120"],
    ["BackupNotProven", "deckhand_backup_proof_failed{}", "1x120", "0x115 1x5"],
    ["ResourceInTrouble", "deckhand_resource_condition{type='NearlyFull',}", "1x120", "0x120"],
    ["DatabaseNotUpToDate", "deckhand_resource_condition{type='UpToDate',}", "0x120", "1x80 0x40"],
    ["ServingCaFailing", "deckhand_serving_cert_ca_failing{}", "1x120", "0x120"],
    ["ServingCaExpiring", "service_ca_expiry_time_seconds{}", "2500000x120", "2700000x120"],
    ["ServingCertExpiring", "deckhand_serving_cert_earliest_expiry_timestamp_seconds{}", "500000x120", "700000x120"],
    ["ServingBundleStale", "deckhand_serving_cert_stale_targets{}", "3x120", "0x100 3x20"],
    ["ReloadsFailing", "reloader_reload_executed_total{success='false',}", "0+1x120", "0x100 1x20"],
];

fn tests_of(alert: &str, job: &str) -> Vec<Value> {
    let firing = format!("count(ALERTS{{alertname='{alert}', alertstate='firing'}}) or vector(0)");
    let cases = CASES.iter().filter(|[name, ..]| alert.strip_prefix("Deckhand") == Some(name));
    let tests = cases.flat_map(|[_, series, bad, good]| {
        let series = series.replace('}', &format!("job='{job}'}}"));
        [(bad, 1), (good, 0)].map(|(values, count)| {
            let expected = json!([{ "labels": "{}", "value": count }]);
            json!({
                "input_series": [{ "series": series, "values": values }],
                "promql_expr_test": [{ "expr": firing, "eval_time": "2h", "exp_samples": expected }],
                "interval": "1m",
            })
        })
    });
    tests.collect()
}

#[test]
fn every_alert_fires_in_trouble_only_and_is_explained() {
    let manual = fs::read_to_string(workspace::root().join("docs/monitoring.md")).unwrap();
    for operator in OPERATORS {
        let objects = render_objects(operator, "alerts.enabled=true").unwrap();
        let rules =
            &objects.iter().find(|object| object["kind"] == "PrometheusRule").unwrap()["spec"];
        let mut tests = Vec::new();
        for rule in rules["groups"][0]["rules"].as_array().unwrap() {
            let alert = rule["alert"].as_str().unwrap();
            let own = tests_of(alert, &format!("home/one-{}", operator.name));
            assert!(!own.is_empty(), "{alert} has no test");
            assert!(manual.contains(&format!("`{alert}`")), "the manual lacks {alert}");
            tests.extend(own);
        }
        let folder = tempfile::tempdir().unwrap();
        let tests = json!({ "rule_files": ["rules"], "tests": tests });
        fs::write(folder.path().join("rules"), rules.to_string()).unwrap();
        fs::write(folder.path().join("tests"), tests.to_string()).unwrap();
        let mut promtool = Command::new(tools::from_debian("promtool").unwrap());
        tools::output(promtool.current_dir(&folder).args(["test", "rules", "tests"])).unwrap();
    }
}
