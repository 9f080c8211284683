# A password, TLS from serving-cert, nightly backups to a volume, a PodMonitor and a NetworkPolicy.
apiVersion: v1
kind: Secret
metadata:
  name: sessions-password
stringData:
  password: replace-this-password
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: sessions-backups
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: { storage: 10Gi }
---
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: sessions
spec:
  replicas: 3
  redis:
    image: redis:8
    resources:
      limits: { memory: 512Mi }
  password:
    secretKeyRef: { name: sessions-password, key: password }
  tls:
    servingCert: true
  backup:
    schedule: "0 3 * * *"
    keep: 7
    claimName: sessions-backups
  exporter:
    image: oliver006/redis_exporter:v1.45.0
  monitoring:
    podMonitor: { interval: 30s }
  networkPolicy:
    clients:
      - podSelector:
          matchLabels: { app: web }
  dataVolumeClaimTemplate:
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: { storage: 1Gi }
