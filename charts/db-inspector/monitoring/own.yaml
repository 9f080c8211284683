alerts:
  - alert: DeckhandDatabaseNotUpToDate
    expr: max by (kind, namespace, name) (deckhand_resource_condition{job="$job", type="UpToDate"}) == 0
    for: 1h
    labels: { severity: warning }
    annotations: { summary: "{{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} has had a member down or work to do for an hour" }
panels:
  - title: Time of the last inspection
    expr: max by (kind, namespace, name) (inspect_deployment_duration{job="$job"})
    legend: "{{kind}} {{namespace}}/{{name}}"
    unit: s
  - title: Up to date
    expr: max by (kind, namespace, name) (deckhand_resource_condition{job="$job", type="UpToDate"})
    legend: "{{kind}} {{namespace}}/{{name}}"
