# Valkey on volumes, with a password and a user that may touch only its own keys.
# With volumes, the servers keep an append-only log.
apiVersion: v1
kind: Secret
metadata:
  name: shop-passwords
stringData:
  admin: replace-this-password
  orders: and-replace-this-one
---
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: shop
spec:
  replicas: 3
  redis:
    image: valkey/valkey:9
  password:
    secretKeyRef: { name: shop-passwords, key: admin }
  users:
    - name: orders
      passwordSecretRef: { name: shop-passwords, key: orders }
      # A key pattern does not stop FLUSHALL, which is among the dangerous commands.
      rules: "~orders:* +@all -@dangerous -function -script|flush"
  dataVolumeClaimTemplate:
    metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: { storage: 1Gi }
