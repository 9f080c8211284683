# A Vault that unseals itself with the transit key "unseal" of the VaultService kms.
# Secret kms-token holds a token that may encrypt and decrypt with that key.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: sealed
spec:
  version: "1.21.4"
  unseal:
    rootToken: Revoke
    seal:
      type: transit
      config:
        address: https://kms:8200
        tls_ca_cert: /run/kms/vault-client-ca.crt
        mount_path: transit/
        key_name: unseal
  pod:
    env:
      - name: VAULT_TOKEN
        valueFrom:
          secretKeyRef: {name: kms-token, key: token}
    volumes:
      - name: kms-ca
        secret: {secretName: kms-default-vault-client-tls}
    volumeMounts:
      - {name: kms-ca, mountPath: /run/kms}
