# The three Secrets are yours to make. With no volume, each member's data lives as long as its Pod.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: secure
spec:
  size: 3
  TLS:
    static:
      member:
        peerSecret: secure-peer
        serverSecret: secure-server
      operatorSecret: secure-operator
