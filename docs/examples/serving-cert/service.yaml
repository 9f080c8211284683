# A Service that gets its certificate in the Secret web-tls, and a ConfigMap that gets the CA bundle.
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: web-tls
spec:
  selector:
    app: web
  ports:
    - name: https
      port: 443
      targetPort: 8443
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: service-ca
  annotations:
    service.beta.openshift.io/inject-cabundle: "true"
