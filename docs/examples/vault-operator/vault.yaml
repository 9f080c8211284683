# Three nodes that the operator initialises and unseals. The keys go into Secret example-unseal-keys.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: example
spec:
  nodes: 3
  version: "1.21.4"
  unseal: {}
