# A snapshot every night, of which the last seven are kept.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: snapshots
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: ledger
spec:
  size: 1
  pod:
    persistentVolumeClaimSpec:
      resources: { requests: { storage: 1Gi } }
  backup:
    schedule: "0 3 * * *"
    keep: 7
    claimName: snapshots
