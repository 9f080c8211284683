# The three Secrets are yours to make. Each member gets a volume of the default size and class.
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
