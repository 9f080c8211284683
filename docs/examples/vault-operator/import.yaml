# Joins the running Raft Vault behind the Service old-internal, which speaks plain HTTP.
# Secret old-keys holds its unseal keys as vault-unseal-0 and so on, and a root token as vault-root.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: moved
spec:
  nodes: 3
  version: "1.21.4"   # the source's minor version
  unseal: {}
  TLS:
    alsoPlainHTTP: true
    generated:
      extraSANs: [old]
  importFrom:
    address: http://old-internal:8200
    keysSecret: old-keys
    cutover: false
