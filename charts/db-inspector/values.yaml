# Written by `cargo xtask gen-charts` from own/ and charts/_base. Do not edit.

# Each setting reaches the operator as a variable: someName as DECKHAND_SOME_NAME.
settings:
  # The kinds of database to serve. Leave one out while another operator serves it.
  databases: [arangodb, etcd]
  # How long a member may be down, while the others have a quorum, before it is replaced.
  memberFailureTimeout: 5m
  # How long an action may take before it is reported as stalled, and a new member to join before it is given up.
  actionTimeout: 15m
  # The version of a new EtcdCluster that names none. Empty means the operator's default.
  defaultEtcdVersion: ""
  # An etcd member is defragmented when its file is larger than this and over half unused.
  etcdDefragmentAboveMib: 100
  # Watch nodes, to notice a cordon. With `namespaces`, false leaves no need for a ClusterRole.
  watchNodes: true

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
