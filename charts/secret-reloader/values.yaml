# Written by `cargo xtask gen-charts` from own/ and charts/_base. Do not edit.

# How many workloads of one kind are worked on at once. Each takes a connection, with its buffers.
maxConcurrentReconciles: 8

# The one Vault that is polled. It is contacted only once a workload opts in.
vault:
  # Empty means https://vault:8200.
  address: ""
  # Where the Kubernetes or JWT login method is mounted, and the role to log in as.
  authPath: kubernetes
  role: default
  # A Secret in the release's namespace whose entry `token` replaces the login.
  tokenSecret: ""
  # A Secret whose entry ca.crt or vault-client-ca.crt is Vault's CA. Empty means the public roots.
  tlsSecret: ""
  # Empty means the release's namespace.
  tlsSecretNamespace: ""
  # A namespace of Vault Enterprise.
  namespace: ""

# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # How often each Vault path is read.
  reloaderRunPeriod: 60s
  # The only Vault paths that are watched: prefixes such as secret/data/{namespace}, or "*" for a single
  # tenant. Empty means none, and is refused once Vault is set up.
  vaultAllowedPaths: []
  # How long a workload's sources must rest before it rolls. It waits ten times this at most.
  settle: 1s
  # How many rollouts may start in a second, and run at once (null means any number).
  rolloutRate: 20
  maxConcurrentRollouts: null
  # How long an unfinished rollout counts as running.
  rolloutTimeout: 5m
  # Count only the keys of a Secret or ConfigMap that the workload names.
  keyLevel: false
  # annotations or env-vars.
  reloadStrategy: annotations
  autoReloadAll: false
  reloadOnCreate: false
  reloadOnDelete: false
  isArgoRollouts: false
  namespacesToIgnore: []
  namespaceSelector: ""
  resourceLabelSelector: ""
  # Of secrets and configmaps, and of jobs and cronjobs. The operator gets no permission for these, but
  # what CronJobs need on their Jobs.
  resourcesToIgnore: []
  ignoredWorkloadTypes: []
  # Post here instead of rolling.
  webhookUrl: ""

# Namespaces to watch. Empty means all. When set, namespaced permissions are Roles in these only.
namespaces: []

# Act only on objects that match this label selector, so that several releases share a cluster.
watchLabelSelector: ""

# One replica leads; the others stand by.
replicas: 1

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
