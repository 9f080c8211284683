alerts:
  - alert: DeckhandReloadsFailing
    expr: sum by (job) (increase(reloader_reload_executed_total{job="$job", success="false"}[10m])) > 0
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "$job cannot roll a workload whose secret has changed" }
panels:
  - title: Reads of Secrets and ConfigMaps
    expr: sum by (kind) (rate(deckhand_reloader_source_reads_total{job="$job"}[5m]))
    legend: "{{kind}}"
    unit: reqps
  - title: Reloads in an hour
    expr: sum by (success) (increase(reloader_reload_executed_total{job="$job"}[1h]))
    legend: success={{success}}
