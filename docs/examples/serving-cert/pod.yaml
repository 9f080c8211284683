# A server behind the Service of service.yaml. The pod waits until its Secret exists.
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels:
    app: web
spec:
  terminationGracePeriodSeconds: 1
  containers:
    - name: main
      image: localhost/deckhand/toolbox:1
      command: [openssl, s_server, -www, -port, "8443", -cert, /tls/tls.crt, -cert_chain, /tls/tls.crt, -key, /tls/tls.key]
      volumeMounts:
        - { name: tls, mountPath: /tls }
        - { name: ca, mountPath: /ca }
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        seccompProfile: { type: RuntimeDefault }
  volumes:
    - name: tls
      secret: { secretName: web-tls }
    - name: ca
      configMap: { name: service-ca }
