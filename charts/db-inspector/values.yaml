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

# Namespaces to watch. Empty means all. When set, namespaced permissions are Roles in these only.
namespaces: []

# Act only on objects that match this label selector, so that several releases share a cluster.
watchLabelSelector: ""

# One replica leads; the others stand by.
replicas: 1

image:
  # Empty means localhost/deckhand/<chart name>, as `cargo xtask images` tags it.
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
  # Keep the definitions on uninstall. Deleting a definition deletes all of its resources.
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

health:
  port: 8081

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
