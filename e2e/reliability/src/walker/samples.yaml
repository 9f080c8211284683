# A key stands for every field whose path ends with it. The longest one wins.

bases:
  redis:
    replicas: 3
    redis: { image: "redis:7" }
    dataVolumeClaimTemplate: &template
      spec: &claim { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
  vault: { nodes: 1, version: "1.21.4", unseal: {} }
  etcd: { size: 1, version: 3.4.16, pod: { persistentVolumeClaimSpec: *claim } }
  arango:
    mode: Single
    image: "arangodb/arangodb:3.12.2"
    externalAccess: { type: LoadBalancer }
    single: { resources: { limits: { cpu: "2", memory: 2Gi }, requests: { cpu: 25m, memory: 32Mi } } }

referenced:
  - { apiVersion: v1, kind: ServiceAccount, metadata: { name: one } }
  - { apiVersion: v1, kind: ServiceAccount, metadata: { name: two } }
  - { apiVersion: v1, kind: Secret, metadata: { name: one }, stringData: { a: first-value, b: second-value, token-v2: licence-one } }
  - { apiVersion: v1, kind: Secret, metadata: { name: two }, stringData: { a: third-value, b: fourth-value, token-v2: licence-two } }
  - { apiVersion: v1, kind: ConfigMap, metadata: { name: one }, data: { vault.hcl: "ui = true" } }
  - { apiVersion: v1, kind: ConfigMap, metadata: { name: two }, data: { vault.hcl: "ui = false" } }

# What an object or a list starts as, before the fields inside it are walked.
seeds:
  backup: { schedule: "0 0 1 1 *", claimName: none }
  snapshots: { schedule: "0 0 1 1 *", claimName: none }
  s3: { bucket: none, credentialsSecretName: none }
  redis.exporter: { image: "oliver006/redis_exporter:v1.45.0" }
  redis.monitoring: { podMonitor: {} }
  redis.networkPolicy: {}
  redis.password: { secretKeyRef: { name: one, key: a } }
  redis.sentinel: {}
  redis.tls: { servingCert: true }
  redis.users: [{ name: first, rules: +ping, passwordSecretRef: { name: one, key: b } }]
  configuration.audit: [{ path: first, type: file, options: { file_path: discard } }]
  configuration.auth: [{ path: first, type: userpass }]
  configuration.policies: [{ name: first, rules: "# none" }]
  configuration.secretEngines: [{ path: first, type: kv }]
  writes: [{ path: users/first, data: { password: p } }]
  vault.monitoring: { serviceMonitor: { enabled: true } }
  vault.networkPolicy: { enabled: true }
  arango.metrics: { enabled: true }

# What a field is set to, and then changed to. An object here counts as one field.
values:
  affinity:
    - { nodeAffinity: &linux { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/os, operator: Exists }] }] } } }
    - { nodeAffinity: &named { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/hostname, operator: Exists }] }] } } }
  annotations: &map [{ team: blue }, { owner: red }]
  labels: *map
  clients: &peers [[{ podSelector: { matchLabels: { app: one } } }], [{ namespaceSelector: {} }]]
  scrapers: *peers
  networkPolicy.enabled: [false, true]
  networkPolicy.metrics: [[{ podSelector: { matchLabels: { app: two } } }], [{ podSelector: { matchLabels: { app: three } } }]]
  env: &env [[{ name: FIRST, value: a }], [{ name: SECOND, value: b }]]
  envs: *env
  etcdEnv: [[{ name: ETCD_MAX_TXN_OPS, value: "200" }], [{ name: ETCD_MAX_WALS, value: "4" }]]
  envFrom: [[{ secretRef: { name: one } }], [{ secretRef: { name: two } }]]
  imagePullSecrets: [[{ name: one }], [{ name: two }]]
  interval: [15s, 45s]
  nodeSelector: [{ kubernetes.io/os: linux }, { beta.kubernetes.io/os: linux }]
  priorityClassName: [system-cluster-critical, system-node-critical]
  resources: [{ requests: { cpu: 30m } }, { requests: { cpu: 40m }, limits: { memory: 1Gi } }]
  securityContext:
    - { runAsNonRoot: true, runAsUser: 999, fsGroup: 1000, supplementalGroups: [5], seccompProfile: { type: RuntimeDefault } }
    - { runAsNonRoot: true, runAsUser: 999, fsGroup: 1000, supplementalGroups: [6], seccompProfile: { type: RuntimeDefault } }
  serviceAccountName: &names [one, two]
  tolerations: [[{ key: one, operator: Exists }], [{ key: two, operator: Exists }]]
  topologySpreadConstraints:
    - [{ topologyKey: one, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }]
    - [{ topologyKey: two, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway }]
  volumes: [[{ name: extra, secret: { secretName: one } }], [{ name: extra, secret: { secretName: two } }]]
  whenDeleted: [Retain, Delete]

  claimName: *names
  daily: [3, 4]
  daysAfterDrop: [3, 4]
  keep: [3, 4]
  weekly: [3, 4]
  schedule: ["0 0 2 1 *", "0 0 3 1 *"]
  s3.bucket: *names
  s3.caSecretName: *names
  s3.credentialsSecretName: *names
  s3.endpoint: ["http://one.test", "http://two.test"]
  s3.prefix: [one/, two/]
  s3.region: *names

  redis.config: [{ maxmemory: 64mb }, { hz: "20" }]
  dataVolumeClaimTemplate: [{ spec: &larger { accessModes: [ReadWriteOnce], resources: { requests: { storage: 2Gi } } } }]
  exporter.image: ["oliver006/redis_exporter:v1.11.1"]
  exporter.securityContext: &container
    - { runAsUser: 999, runAsGroup: 5, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
    - { runAsUser: 999, runAsGroup: 6, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
  redis.redis.securityContext: *container
  redis.redis.image: [docker.io/library/redis:7, "redis:7.4.7"]
  initialDelaySeconds: [1, 2]
  downAfter: [3s, 4s]
  stalledAfter: [11s, 12s]
  onTotalLoss: [Wait]
  waitForLease: [false]
  writeQuorum: [Required, Disabled]
  redis.initContainers: &programs
    - [{ name: one, image: "localhost/deckhand/toolbox:1", command: ["true"], securityContext: &safe { runAsUser: 999, runAsNonRoot: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] }, seccompProfile: { type: RuntimeDefault } } }]
    - [{ name: two, image: "localhost/deckhand/toolbox:1", command: ["true"], securityContext: *safe }]
  redis.sidecars: &sidecars
    - [{ name: side, image: "localhost/deckhand/toolbox:1", command: [sh, -c, "trap exit TERM; sleep 3600 & wait"] }]
  podLabels: *map
  redis.service:
    - { type: NodePort, annotations: { team: blue } }
    - { type: LoadBalancer, annotations: { owner: red }, loadBalancerSourceRanges: [192.0.2.0/24] }
  rotationGrace: [1s, 2s]
  secretKeyRef: [{ name: two, key: a }]
  passwordSecretRef: [{ name: two, key: b }]
  whenScaled: [Delete]
  replicas: [4, 3]
  sentinel.masterName: [main]
  sentinel.replicas: [1]
  sentinel.tls: [false, true]
  tls.clientAuth: [Optional]
  tls.plaintext: [true]
  tls.secretName: [one]
  tls.servingCert: [false]
  users.name: [second]
  users.rules: [+echo, +time]

  caDuration: [40000h, 50000h]
  # Only a shorter life shows before the next renewal.
  generated.duration: [1200h, 1000h]
  renewBefore: [100h, 200h]
  extraSANs: [[one.test], [two.test]]
  baseImage: [docker.io/hashicorp/vault]
  configMapName: *names
  audit.options: [{ file_path: stdout }]
  audit.path: [second]
  auth.path: [second]
  secretEngines.path: [second]
  deletionPolicy: [Delete]
  tune: [{ default_lease_ttl: 1h }, { default_lease_ttl: 2h }]
  writes.data: [{ password: q }]
  writes.dataFrom: [{ token_policies: { name: one, key: a } }, { token_policies: { name: two, key: a } }]
  writes.path: [users/second]
  policies.name: [second]
  policies.rules: ["# one", "# two"]
  prune: [false]
  flavor: [OpenBao]
  vault.monitoring.serviceMonitor.enabled: [false, true]
  nodes: [2, 1]
  podDisruptionBudget.enabled: [false]
  service.type: [NodePort]
  performanceMultiplier: [2, 3]
  raft.size: [11Gi]
  storageClassName: [other]
  # A fresh install takes these, and a live one reports them.
  unseal.shares: [7, 5]
  unseal.threshold: [4, 3]
  unseal.seal: [{ type: transit }]
  allowDowngrade: [true]
  snapshotBefore: [false]
  vault.pod.initContainers: *programs
  vault.pod.sidecars: *sidecars
  pod.plugins: [[{ name: one, image: "localhost/deckhand/toolbox:1", path: /bin/busybox }], []]
  pod.startupProbe: &timing [{ failureThreshold: 300 }, { periodSeconds: 3 }]
  pod.livenessProbe: *timing
  pod.readinessProbe: *timing
  externalTrafficPolicy: [Local]
  vault.ui: [true, false]
  vault.version: ["1.19.0"]
  vault.storage.etcd: [{ managed: {} }]

  etcd.TLS: [{ static: { operatorSecret: one, member: { peerSecret: one, serverSecret: one } } }]
  ClusterDomain: [.cluster.local]
  DNSTimeoutInSecond: [5]
  etcd.pod.antiAffinity: [true]
  busyboxImage: [one]
  persistentVolumeClaimSpec: [*larger]
  repository: [quay.io/coreos/none]
  etcd.version: [3.4.23]
  etcd.compaction: [{ retention: 1h }]

  allowUnsafeUpgrade: [true]
  jwtSecretName: [None]
  disableIPv6: [true]
  environment: [Production]
  # A single server only reports it.
  advertisedEndpoint: ["https://one.test"]
  externalAccess.type: [NodePort, None]
  loadBalancerIP: [192.0.2.1, 192.0.2.2]
  loadBalancerSourceRanges: [[192.0.2.0/24], [198.51.100.0/24]]
  arango.image: ["arangodb/arangodb:3.12.4"]
  imageDiscoveryMode: [direct]
  imagePullPolicy: [Never]
  arango.imagePullSecrets: [[one], [two]]
  license.secretName: *names
  jwtTokenSecretName: [other-token]
  arango.metrics.enabled: [false, true]
  metrics.port: [9201, 9202]
  arango.metrics.serviceMonitor.enabled: [false, true]
  metrics.tls: [false]
  arango.mode: [Cluster]
  keySecretName: [one]
  storageEngine: [MMFiles]
  timeouts.actions: [{ RestartMember: 20m }]
  altNames: [[one.test], [two.test]]
  tls.caSecretName: [None]
  # Only a shorter life shows before the next renewal.
  tls.ttl: [1200h, 1000h]
  single.affinity: &pods
    - { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: { topologyKey: one } }] }
    - { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: { topologyKey: two } }] }
  single.antiAffinity: *pods
  nodeAffinity: [*linux, *named]
  args: [[--log.level=debug], [--log.level=warning]]
  single.count: [2]
  initContainers.containers: *programs
  overrideDetectedNumberOfCores: [false]
  overrideDetectedTotalMemory: [false]
  single.resources: [{ limits: { cpu: "1", memory: 1Gi }, requests: { cpu: 30m, memory: 64Mi } }]
  single.securityContext: [{ supplementalGroups: [5] }, { supplementalGroups: [6] }]
  livenessProbeSpec: &probe [{ failureThreshold: 21 }, { failureThreshold: 22 }]
  readinessProbeSpec: *probe
  startupProbeSpec: *probe
  livenessProbeDisabled: [true, false]
  readinessProbeDisabled: [true, false]
  ReadinessProbeDisabled: [true, false]
  startupProbeDisabled: [true, false]
  pvcResizeMode: [rotate]
  schedulerName: [default-scheduler]
  sidecars:
    - [{ name: side, image: "localhost/deckhand/toolbox:1", securityContext: *safe }]
  terminationGracePeriodSeconds: [20, 25]
  volumeClaimTemplate: [{ spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 9Gi } } } }]

# These show only when something else happens, and the test beside each makes that happen.
latent:
  whenDeleted: the tests of deletion
  whenScaled: redis-operator/scaling
  rotationGrace: redis-operator/passwords
  downAfter: the planner's tables
  stalledAfter: redis-operator/freezes
  onTotalLoss: redis-operator/cold
  waitForLease: the planner's tables
  writeQuorum: redis-operator/isolated
  deletionPolicy: the test of declared configuration
  prune: the same
  podDisruptionBudget.enabled: the test of production settings, since one pod gets no budget
  caDuration: vault-operator/certificates
  renewBefore: the same
  allowDowngrade: the planner's tables
  snapshotBefore: the same
  allowUnsafeUpgrade: the same
  timeouts.actions: the same
  pvcResizeMode: the same
  schedulerName: none; the cluster has only the default scheduler
  imageDiscoveryMode: the planner's histories, since no image here has a digest

# These fields need other objects or servers, so the test that is named beside each covers it.
elsewhere:
  restore: the tests of backups
  restoreFrom: the same
  importFrom: the tests of imports
  snapshots.proof: the test of proofs, and vault-operator/sealed-proof
  paused: the tests of pausing
  etcd.size: the tests of scaling
  etcd.auth: the test of etcd's logins, and db-inspector/etcd-logins
  pod.ephemeral: the tests of clusters without volumes
  TLS.static: the tests of a user's own certificates
  TLS.servingCert: the test of routes and the CA bundle
  vault.ingress: the same
  vault.route: the same
  vault.caBundle: the same
  vault.storage.audit: the test of what a running Vault's pod can get
  vault.pod.serviceAccountAnnotations: the same
  vault.tls: another spelling, in the test of Vault's server configuration
  baseimage: the same
  configmapName: the same
  configmapname: the same
  volumeMounts: the tests of the built pods
  audit.type: the test of declared configuration
  auth.type: the same
  auth.options: the same
  secretEngines.type: the same
  secretEngines.options: the same
  unlessListed: the same
  configuration.groups: the test of identity groups
  configuration.plugins: the same
  unseal.keysSecret: the tests of init and restore
  unseal.mode: the tests of manual unsealing
  unseal.rootToken: vault-operator/scaling
  TLS.alsoPlainHTTP: the test of an import from Raft
  unseal.escrow: vault-operator/escrow
  arango.agents: it has the fields of `single`
  arango.dbservers: the same
  arango.coordinators: the same
  arango.backup: the test of dumps, and db-inspector/arango-dump
  arango.id: the tests of image discovery
  arango.bootstrap: the test of the root password
  arango.database: the tests of maintenance
  minCount: the tests of refused specs
  maxCount: the same
  externalAccess.nodePort: two installs cannot share a port

# A line that holds one of these may differ from a fresh install's, for the reason beside it.
remnants:
  "Secret walk-exporter-jwt-token:": a token for ArangoDB's exporter stays until the resource goes
  "Secret other-token:": the same
  "Secret redis-walk-tls:": serving-cert keeps a certificate until its Service goes
  "Secret redis-walk-sentinel-tls:": the same
  "ConfigMap signing-cabundle:": each install has a CA of its own
  'managed-keys = {"labels":[],"annotations":[]}': a pod keeps the list of its labels when that becomes empty
  "redis-operator.deckhand/config =": it counts restarts, and the ConfigMap has the same settings
  "/volumeClaimTemplates[]/spec/resources": a StatefulSet's cannot change, so its claims are grown instead
  "vault-data-MEMBER:/spec/resources": a volume keeps its size when the spec no longer names one
