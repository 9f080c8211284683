# A Vault whose keys are stored, encrypted, beside each snapshot, and whose root token is stored only encrypted.
# Replace RECIPIENT with the public key that age-keygen prints.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: snapshots
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: escrowed
spec:
  version: "1.21.4"
  unseal:
    escrow:
      recipients: [RECIPIENT]
  snapshots:
    schedule: "0 * * * *"
    keep: 24
    claimName: snapshots
