alerts:
  - alert: DeckhandVaultSealed
    expr: max by (namespace, name) (deckhand_vault_sealed_pods{job="$job"}) > 0
    for: 10m
    labels: { severity: warning }
    annotations: { summary: "Vault {{ $labels.namespace }}/{{ $labels.name }} has a sealed pod" }
  - alert: DeckhandVaultCertificateExpiring
    expr: min by (namespace, name) (deckhand_vault_certificate_expiry_timestamp_seconds{job="$job"}) - time() < 7 * 86400
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "The certificate of Vault {{ $labels.namespace }}/{{ $labels.name }} ends within a week" }
  - alert: DeckhandVaultUpkeepFailing
    expr: max by (namespace, name, type) (deckhand_resource_condition{job="$job", type=~"Configured|TLSReady|KeysValid"}) == 0
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "{{ $labels.type }} is false for Vault {{ $labels.namespace }}/{{ $labels.name }}" }
  - alert: DeckhandBackupNotProven
    expr: max by (namespace, name) (deckhand_backup_proof_failed{job="$job"}) == 1
    for: 15m
    labels: { severity: warning }
    annotations: { summary: "The latest snapshot of Vault {{ $labels.namespace }}/{{ $labels.name }} has no valid proof" }
panels:
  - title: Time left of the certificate
    expr: min by (namespace, name) (deckhand_vault_certificate_expiry_timestamp_seconds{job="$job"}) - time()
    legend: "{{namespace}}/{{name}}"
    unit: s
  - title: Voters that may fail
    expr: min by (namespace, name) (deckhand_vault_failure_tolerance{job="$job"})
    legend: "{{namespace}}/{{name}}"
  - title: Sealed pods
    expr: max by (namespace, name) (deckhand_vault_sealed_pods{job="$job"})
    legend: "{{namespace}}/{{name}}"
