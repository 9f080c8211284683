# An exporter, and settings of the pods.
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: sessions
  labels:
    team: checkout
spec:
  replicas: 3
  config:
    maxmemory: 96mb
    maxmemory-policy: volatile-lru
  redis:
    image: redis:6-alpine
    initialDelaySeconds: 1
    resources:
      requests: { cpu: 20m, memory: 128Mi }
    securityContext:
      readOnlyRootFilesystem: true
      allowPrivilegeEscalation: false
      capabilities: { drop: [ALL] }
  exporter:
    image: oliver006/redis_exporter:v1.45.0
    resources:
      limits: { memory: 64Mi }
  annotations:
    prometheus.io/port: "9121"
  securityContext:
    runAsNonRoot: true
    runAsUser: 20000
    runAsGroup: 20000
    fsGroup: 20000
    seccompProfile: { type: RuntimeDefault }
  affinity:
    podAntiAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: topology.kubernetes.io/zone
            labelSelector:
              matchLabels: { redis: sessions }
