# The certificate must cover secured.NAMESPACE.svc. One Secret from cert-manager can serve as both.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: secured
spec:
  nodes: 3
  version: "1.21.4"
  unseal: {}
  TLS:
    static:
      serverSecret: secured-tls
      clientSecret: secured-tls
