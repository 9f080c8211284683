# Reached from outside through a load balancer, and scraped by Prometheus.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: exposed
spec:
  version: "1.21.4"
  unseal: {}
  storage:
    raft: {size: 1Gi}
  TLS:
    generated: {extraSANs: [vault.example.com]}
  service:
    type: LoadBalancer
    annotations: {external-dns.alpha.kubernetes.io/hostname: vault.example.com}
  networkPolicy:
    enabled: true
    clients: [{ipBlock: {cidr: 192.0.2.0/24}}]
    metrics: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  monitoring:
    serviceMonitor: {interval: 30s, labels: {release: prometheus}}
