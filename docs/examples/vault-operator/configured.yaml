# Pods with the ServiceAccount app in the namespace web may log in and read secret/app/*.
# Vault checks their tokens with Kubernetes, which an administrator must allow:
#   kubectl create clusterrolebinding vault-reviews --clusterrole=system:auth-delegator --serviceaccount=NAMESPACE:default
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: configured
spec:
  version: "1.21.4"
  unseal: {}
  configuration:
    audit:
      - {path: stdout, type: file, options: {file_path: stdout}}
    policies:
      - name: app
        rules: 'path "secret/data/app/*" { capabilities = ["read"] }'
    auth:
      - path: kubernetes
        type: kubernetes
        tune: {default_lease_ttl: 1h}
        writes:
          - path: config
            data: {kubernetes_host: "https://kubernetes.default.svc"}
          - path: role/app
            data:
              bound_service_account_names: [app]
              bound_service_account_namespaces: [web]
              token_policies: [app]
              token_ttl: 20m
    secretEngines:
      - {path: secret, type: kv, options: {version: "2"}}
      - path: pki
        type: pki
        writes:
          - path: root/generate/internal
            unlessListed: issuers
            data: {common_name: root, key_type: ec}
