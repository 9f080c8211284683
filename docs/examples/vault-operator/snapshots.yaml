# A snapshot every hour, of which the last 24 are kept, and one for each of 7 days and 4 weeks.
# For a bucket, write s3 in place of claimName.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: snapshots
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: saved
spec:
  version: "1.21.4"
  unseal: {}
  snapshots:
    schedule: "0 * * * *"
    keep: 24
    daily: 7
    weekly: 4
    claimName: snapshots
