# Written by `cargo xtask gen-charts` from own/ and charts/_base. Do not edit.

# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # Where Vaults may publish their CA bundles, as FROM/TO: the Vault's namespace, and the one that gets the ConfigMap.
  # Either may be *, as in vault/*. Empty allows only a Vault's own namespace.
  caBundleNamespaces: []
  # The Gateways that a Vault's route may name, as NAMESPACE/NAME. Either may be *. Empty allows no route.
  allowedGateways: []

# One replica leads. The second takes over when the leader's node fails along with a database's.
replicas: 2

# Namespaces to watch. Empty means all. When set, namespaced permissions are Roles in these only.
namespaces: []

# Act only on objects that match this label selector, so that several releases share a cluster.
watchLabelSelector: ""

# Made only with more than one replica.
podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

image:
  # As given to `cargo xtask images --push`. With no repository either, it is localhost/deckhand.
  registry: ""
  # Beneath the registry, or a whole name. Empty means the chart's name.
  repository: ""
  # Empty means the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent

# As [{name: my-secret}]. Sidecars and Jobs that run the operator's image name them too.
imagePullSecrets: []

# Has no effect in a chart without custom resources.
crds:
  # Turn this off in every release but one.
  enabled: true
  # Keep the definitions on uninstall, and from Argo CD's pruning. Deleting a definition deletes all of its resources.
  keep: true
  annotations: {}

leaderElection:
  enabled: true
  leaseDuration: 15s
  renewDeadline: 10s
  retryPeriod: 2s

clusterDomain: cluster.local

# How often every object is looked at when nothing changes.
resyncPeriod: 5m

# The deadline of one reconcile. Empty means the operator's default.
reconcileTimeout: ""

# How many objects are worked on at once. null means the operator's default.
maxConcurrentReconciles: null

log:
  level: info
  # text or json.
  format: text

metrics:
  enabled: true
  port: 8080

# For the Prometheus Operator. `labels` are what your Prometheus selects by.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A PrometheusRule. Its queries select by the job label that the ServiceMonitor sets.
alerts:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []

# A ConfigMap for the sidecar of Grafana's chart.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

health:
  port: 8081

# Closes the operator's pods to all but metrics scrapers, and opens their way out under a default-deny policy.
networkPolicy:
  enabled: false
  # Peers, as in a NetworkPolicy. Empty means anyone.
  scrapers: []
  # Rules, as in a NetworkPolicy. They must allow the API server, DNS and the servers that it looks after.
  egress: [{}]

# No CPU limit: throttling would delay a failover or a Lease renewal.
resources:
  requests:
    cpu: 10m
    memory: 32Mi
  limits:
    memory: 256Mi

serviceAccount:
  create: true
  # Empty means the release's name.
  name: ""
  annotations: {}

rbac:
  create: true
  # Adds the custom resources to Kubernetes' roles view, edit and admin. Goes with crds.enabled.
  userRoles: true

podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

# Lets a `kubectl debug` container see and signal the operator's process. The image has no shell.
shareProcessNamespace: false

podLabels: {}

podAnnotations: {}

priorityClassName: ""

nodeSelector: {}

tolerations: []

affinity: {}

# Empty spreads the replicas over hosts where that is possible.
topologySpreadConstraints: []

# `explain` sees the environment but not these arguments, so prefer extraEnv.
extraArgs: []

extraEnv: []

extraVolumes: []

extraVolumeMounts: []
