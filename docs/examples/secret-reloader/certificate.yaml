# A server that reads its certificate only at start. It rolls whenever serving-cert renews that.
apiVersion: v1
kind: Service
metadata:
  name: portal
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: portal-tls
spec:
  selector: { app: portal }
  ports:
    - port: 8443
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: portal
  annotations:
    secret.reloader.stakater.com/reload: portal-tls
spec:
  selector:
    matchLabels: { app: portal }
  template:
    metadata:
      labels: { app: portal }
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
          command: [openssl, s_server, -www, -accept, "8443", -cert, /tls/tls.crt, -key, /tls/tls.key]
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: portal-tls }
