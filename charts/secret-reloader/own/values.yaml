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
