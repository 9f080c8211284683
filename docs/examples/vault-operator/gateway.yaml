# A certificate from serving-cert, a route from the Gateway edge/public, and the CA bundle for other namespaces.
# An administrator allows the last two in the operator's chart:
#   settings: {allowedGateways: [edge/public], caBundleNamespaces: [NAMESPACE/*]}
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: routed
spec:
  version: "1.21.4"
  unseal: {}
  TLS: {servingCert: true}
  route:
    kind: HTTPRoute
    gateway: {namespace: edge, name: public, sectionName: https}
    hosts: [vault.example.com]
  caBundle:
    namespaces: ["*"]
