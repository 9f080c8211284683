# Production puts each group's members on different hosts, under a disruption budget.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: orders
spec:
  mode: Cluster
  environment: Production
  image: arangodb:3.12.10
  tls:
    altNames: [orders.example.com]
  externalAccess: # leave this out unless clients outside Kubernetes need it
    type: LoadBalancer
    loadBalancerSourceRanges: [192.0.2.0/24]
  metrics:
    enabled: true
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
