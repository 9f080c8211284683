# The audit log on a volume of its own, a sidecar that prints it, and a ServiceAccount with a cloud identity.
apiVersion: vault.security.coreos.com/v1alpha1
kind: VaultService
metadata:
  name: audited
spec:
  version: "1.21.4"
  unseal: {}
  storage:
    audit: {size: 1Gi}
  configuration:
    audit:
      - {path: file, type: file, options: {file_path: /vault/audit/audit.log}}
  pod:
    sidecars:
      - name: audit-log
        image: hashicorp/vault:1.21.4
        command: [tail, -F, /audit/audit.log]
        volumeMounts: [{name: vault-audit, mountPath: /audit, readOnly: true}]
    serviceAccountAnnotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/vault
    livenessProbe: {periodSeconds: 20}
    terminationGracePeriodSeconds: 60
