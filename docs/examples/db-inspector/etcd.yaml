apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: store
spec:
  size: 3
  version: 3.4.16
  pod:
    persistentVolumeClaimSpec:
      accessModes: [ReadWriteOnce]
      resources:
        requests:
          storage: 1Gi
