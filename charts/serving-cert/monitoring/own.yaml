alerts:
  - alert: DeckhandServingCaFailing
    expr: max by (job) (deckhand_serving_cert_ca_failing{job="$job"}) == 1
    for: 10m
    labels: { severity: critical }
    annotations: { summary: "The CA of $job is missing, unusable or cannot be written" }
  - alert: DeckhandServingCaExpiring
    expr: min by (job) (service_ca_expiry_time_seconds{job="$job"}) - time() < 30 * 86400
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "The CA of $job ends within 30 days" }
  - alert: DeckhandServingCertExpiring
    expr: min by (job) (deckhand_serving_cert_earliest_expiry_timestamp_seconds{job="$job"}) - time() < 7 * 86400
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "A Service's certificate from $job ends within a week" }
  - alert: DeckhandServingBundleStale
    expr: max by (job) (deckhand_serving_cert_stale_targets{job="$job"}) > 0
    for: 30m
    labels: { severity: warning }
    annotations: { summary: "An object lacks the current CA bundle of $job" }
panels:
  - title: Time left of the CA
    expr: min(service_ca_expiry_time_seconds{job="$job"}) - time()
    legend: CA
    unit: s
  - title: Phase of the CA
    expr: max by (phase) (deckhand_serving_cert_rotation_phase{job="$job"})
    legend: "{{phase}}"
  - title: Time left of the first certificate to end
    expr: min(deckhand_serving_cert_earliest_expiry_timestamp_seconds{job="$job"}) - time()
    legend: certificate
    unit: s
  - title: Services that are blocked
    expr: max(deckhand_serving_cert_blocked_services{job="$job"})
    legend: Services
