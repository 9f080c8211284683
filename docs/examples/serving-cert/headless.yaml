# A headless Service: its certificate also covers each pod, as in db-0.db.NAMESPACE.svc.
apiVersion: v1
kind: Service
metadata:
  name: db
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: db-tls
    serving-cert.deckhand/key-type: ecdsa-p256
    serving-cert.deckhand/include-ca: "true"
spec:
  clusterIP: None
  selector:
    app: db
  ports:
    - name: peer
      port: 8443
