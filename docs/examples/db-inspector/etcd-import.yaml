# Takes the place of the running etcd of plain-etcd.yaml. See docs/moving.md.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: store
spec:
  size: 3
  importFrom:
    endpoints: [http://old-etcd:2379]
