# Written by `cargo xtask gen-charts` from charts/_base. Do not edit.
# The alerts and panels of every operator. The chart replaces $job.
alerts:
  - alert: DeckhandOperatorDown
    expr: absent(up{job="$job"} == 1)
    for: 5m
    labels: { severity: critical }
    annotations: { summary: "No pod of $job answers" }
  - alert: DeckhandNoLeader
    expr: max by (job) (leader_election_master_status{job="$job"}) == 0
    for: 5m
    labels: { severity: critical }
    annotations: { summary: "No pod of $job holds its Lease" }
  - alert: DeckhandReconcilesFailing
    expr: sum by (job, controller) (rate(controller_runtime_reconcile_errors_total{job="$job"}[10m])) > 0
    for: 30m
    labels: { severity: warning }
    annotations: { summary: "The controller {{ $labels.controller }} of $job keeps failing" }
  - alert: DeckhandOperatorBug
    expr: sum by (job) (increase(controller_runtime_reconcile_panics_total{job="$job"}[1h])) > 0
    labels: { severity: warning }
    annotations: { summary: "$job has hit a bug" }
panels:
  - title: CPU cores
    expr: rate(process_cpu_seconds_total{job="$job"}[5m])
    legend: "{{pod}}"
  - title: Memory
    expr: process_resident_memory_bytes{job="$job"}
    legend: "{{pod}}"
    unit: bytes
  - title: Writes to the API server
    expr: sum by (resource) (rate(deckhand_api_writes_total{job="$job"}[5m]))
    legend: "{{resource}}"
    unit: reqps
  - title: Objects waiting
    expr: sum by (controller) (workqueue_depth{job="$job"})
    legend: "{{controller}}"
  - title: Reconcile time, 99th percentile
    expr: histogram_quantile(0.99, sum by (controller, le) (rate(controller_runtime_reconcile_time_seconds_bucket{job="$job"}[5m])))
    legend: "{{controller}}"
    unit: s
  - title: Reconciles
    expr: sum by (result) (rate(controller_runtime_reconcile_total{job="$job"}[5m]))
    legend: "{{result}}"
    unit: ops
