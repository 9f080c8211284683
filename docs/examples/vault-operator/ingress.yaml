# The API and the web UI behind an Ingress, which serves the certificate in the Secret vault-example-com.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: public
spec:
  version: "1.21.4"
  unseal: {}
  ui: true
  ingress:
    hosts: [vault.example.com]
    className: nginx
    tlsSecret: vault-example-com
