# A cluster for development. Clients connect to https://graph:8529.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: graph
spec:
  mode: Cluster
  image: arangodb/arangodb:3.12.2
  bootstrap:
    passwordSecretNames:
      root: Auto # in the Secret graph-root-password
  externalAccess:
    type: None
  dbservers:
    count: 3
  coordinators:
    count: 1
