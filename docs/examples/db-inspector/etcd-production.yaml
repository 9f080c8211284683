apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: orders
spec:
  size: 3
  repository: quay.io/coreos/etcd
  version: 3.4.23
  pod:
    antiAffinity: true
    labels:
      team: orders
    annotations:
      prometheus.io/port: "2381"
    nodeSelector:
      kubernetes.io/os: linux
    tolerations:
      - key: dedicated
        operator: Equal
        value: databases
    resources:
      requests:
        cpu: 10m
        memory: 64Mi
    etcdEnv:
      - name: ETCD_AUTO_COMPACTION_RETENTION
        value: "1"
    ClusterDomain: .cluster.local
    persistentVolumeClaimSpec:
      resources:
        requests:
          storage: 8Gi
