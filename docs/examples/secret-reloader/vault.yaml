# Three workloads that roll when secret/shop/database gets a new version. Each names it in another way.
# The bank-vaults webhook or the Vault Agent injector, not the reloader, hands the pods its values.
# The chart's settings.vaultAllowedPaths must cover the secret, as secret/data/shop does.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
      annotations:
        secrets-reloader.security.bank-vaults.io/reload-on-secret-change: "true"
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: main
          image: localhost/deckhand/toolbox:1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          env:
            - name: PASSWORD
              value: vault:secret/data/shop/database#password
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
spec:
  selector:
    matchLabels: { app: ledger }
  template:
    metadata:
      labels: { app: ledger }
      annotations:
        secrets-reloader.security.bank-vaults.io/reload-on-secret-change: "true"
        secrets-webhook.security.bank-vaults.io/vault-from-path: secret/data/shop/database
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: main
          image: localhost/deckhand/toolbox:1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: collector
spec:
  selector:
    matchLabels: { app: collector }
  template:
    metadata:
      labels: { app: collector }
      annotations:
        secrets-reloader.security.bank-vaults.io/reload-on-secret-change: "true"
        vault.hashicorp.com/agent-inject: "true"
        vault.hashicorp.com/agent-inject-secret-database: secret/shop/database
    spec:
      terminationGracePeriodSeconds: 1
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: main
          image: localhost/deckhand/toolbox:1
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
