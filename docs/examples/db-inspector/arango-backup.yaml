# A dump of every database each night, of which the last seven are kept.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: dumps
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: journal
spec:
  mode: Single
  image: arangodb:3.12.10
  backup:
    schedule: "0 3 * * *"
    keep: 7
    claimName: dumps
