# One server on one volume, with TLS. root's password is in the Secret notes-root-password.
apiVersion: database.arangodb.com/v1
kind: ArangoDeployment
metadata:
  name: notes
spec:
  mode: Single
  image: arangodb:3.12.10
