# A snapshot every hour. Each night the latest one is restored into a Vault that reaches nothing, and checked.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: proven-snapshots
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: proven
spec:
  version: "1.21.4"
  unseal: {}
  snapshots:
    schedule: "0 * * * *"
    keep: 24
    claimName: proven-snapshots
    proof:
      schedule: "30 3 * * *"
