# Production puts each group's members on different hosts, under a disruption budget.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: orders
spec:
  mode: Cluster
  environment: Production
  image: arangodb/arangodb:3.12.2
  bootstrap:
    passwordSecretNames:
      root: Auto
  tls:
    altNames: [orders.example.com]
  externalAccess:
    type: NodePort
  metrics:
    enabled: true
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
  dbservers:
    count: 3
    resources:
      limits: { memory: 1Gi }
      requests: { memory: 256Mi }
    volumeClaimTemplate:
      spec:
        accessModes: [ReadWriteOnce]
        resources: { requests: { storage: 20Gi } }
  coordinators:
    count: 2
