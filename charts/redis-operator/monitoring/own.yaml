alerts:
  - alert: DeckhandRedisFailoverBlocked
    expr: max by (namespace, name) (deckhand_redis_failover_blocked{job="$job"}) == 1
    for: 1m
    labels: { severity: critical }
    annotations: { summary: "Redis {{ $labels.namespace }}/{{ $labels.name }} has no master, and promoting one could lose data" }
  - alert: DeckhandRedisDataLost
    expr: sum by (job) (increase(deckhand_redis_promotions_total{job="$job", reason="DataLost"}[1h])) > 0
    labels: { severity: critical }
    annotations: { summary: "A Redis group of $job has lost every copy of its data, and started empty" }
panels:
  - title: Promotions in an hour
    expr: sum by (reason) (increase(deckhand_redis_promotions_total{job="$job"}[1h]))
    legend: "{{reason}}"
  - title: Replication lag
    expr: max by (namespace, name) (deckhand_redis_replication_lag_bytes{job="$job"})
    legend: "{{namespace}}/{{name}}"
    unit: bytes
  - title: Replicas in sync
    expr: max by (namespace, name) (deckhand_redis_replicas_in_sync{job="$job"})
    legend: "{{namespace}}/{{name}}"
