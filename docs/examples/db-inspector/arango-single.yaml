# One server on one volume, with TLS, authentication and a generated root password.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: notes
spec:
  mode: Single
  image: arangodb/arangodb:3.12.2
  bootstrap:
    passwordSecretNames:
      root: Auto # in the Secret notes-root-password
  externalAccess:
    type: None
