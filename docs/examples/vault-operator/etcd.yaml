# Vault on an EtcdCluster, which db-inspector must serve. On etcd, two pods survive the loss of one.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: classic
spec:
  nodes: 2
  version: "1.21.4"
  unseal: {}
  storage:
    etcd:
      managed: {size: 3, version: 3.4.23, volumeSize: 1Gi}
