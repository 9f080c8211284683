# With no unseal block you initialise and unseal Vault yourself, and no key is kept in Kubernetes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: manual-settings
data:
  vault.hcl: |
    ui = true
    default_lease_ttl = "24h"
---
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: manual
spec:
  nodes: 2
  baseImage: hashicorp/vault
  version: "1.21.4"
  configMapName: manual-settings
  pod:
    resources:
      requests: {cpu: 50m, memory: 128Mi}
      limits: {memory: 1Gi}
