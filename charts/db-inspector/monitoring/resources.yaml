# Written by `cargo xtask gen-charts` from charts/_base. Do not edit.
# The alerts and panels of every operator that has custom resources.
alerts:
  - alert: DeckhandResourceNotReady
    expr: max by (kind, namespace, name) (deckhand_resource_condition{job="$job", type="Ready"}) == 0
    for: 10m
    labels: { severity: critical }
    annotations: { summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} does not serve" }
  - alert: DeckhandResourceInTrouble
    expr: max by (kind, namespace, name, type) (deckhand_resource_condition{job="$job", type=~"Stalled|Degraded|BackupFailed|Alarm|NearlyFull|ServerRefusing"}) == 1
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has the condition {{ $labels.type }}" }
panels:
  - title: Stalled
    expr: max by (namespace, name) (deckhand_resource_condition{job="$job", type="Stalled"})
    legend: "{{namespace}}/{{name}}"
  - title: Ready
    expr: max by (namespace, name) (deckhand_resource_condition{job="$job", type="Ready"})
    legend: "{{namespace}}/{{name}}"
