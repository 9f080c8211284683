# One master and two replicas. Clients write to the Service redis-cache-master, with this password.
# With no volumes, this is a cache. durable.yaml has volumes.
apiVersion: v1
kind: Secret
metadata:
  name: cache-login
stringData:
  password: replace-this-password
---
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: cache
spec:
  replicas: 3
  redis:
    image: redis:8
  password:
    secretKeyRef: { name: cache-login, key: password }
