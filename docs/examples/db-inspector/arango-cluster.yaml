# A cluster for development. Clients inside Kubernetes connect to https://graph:8529 as root,
# with the password in the Secret graph-root-password. New collections have two copies.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: graph
spec:
  mode: Cluster
  image: arangodb:3.12.10
  dbservers:
    count: 3
  coordinators:
    count: 1
