# All five operators, in one namespace.
#   vault-operator runs a Vault, on an etcd that db-inspector runs.
#   redis-operator runs a cache, with a certificate from serving-cert.
#   secret-reloader rolls the web server when the cache's password changes, while the old one still works.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: vault
spec:
  version: "1.21.4"
  unseal: {}
  storage:
    etcd:
      managed: { size: 1, version: 3.4.23, volumeSize: 1Gi }
  configuration:
    secretEngines:
      - path: shop
        type: kv
        writes:
          - path: cache
            dataFrom:
              password: { name: cache-password, key: password }
---
apiVersion: v1
kind: Secret
metadata:
  name: cache-password
stringData:
  password: replace-this-password
---
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: cache
spec:
  replicas: 3
  redis: { image: "redis:8" }
  password:
    secretKeyRef: { name: cache-password, key: password }
  tls: { servingCert: true }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: service-ca
  annotations:
    service.beta.openshift.io/inject-cabundle: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    secret.reloader.stakater.com/reload: cache-password
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: main
          image: localhost/deckhand/toolbox:1
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: cache-password, key: password }
          # It is ready while it can write to the cache.
          readinessProbe:
            timeoutSeconds: 5
            periodSeconds: 3
            exec:
              command: [redis-cli, -e, -h, redis-cache-master, -p, "6380", --tls, --cacert, /ca/service-ca.crt, incr, visits]
          volumeMounts:
            - { name: ca, mountPath: /ca }
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
      volumes:
        - name: ca
          configMap: { name: service-ca }
