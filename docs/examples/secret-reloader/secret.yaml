# A Deployment that rolls when the Secret or the ConfigMap that it uses changes.
apiVersion: v1
kind: Secret
metadata:
  name: api-token
stringData:
  TOKEN: first
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: api-settings
data:
  COLOUR: blue
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  annotations:
    reloader.stakater.com/auto: "true"
spec:
  selector:
    matchLabels: { app: api }
  template:
    metadata:
      labels: { app: api }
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
          envFrom:
            - secretRef: { name: api-token }
            - configMapRef: { name: api-settings }
