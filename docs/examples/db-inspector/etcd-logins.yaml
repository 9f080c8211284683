# Generated certificates, and a user who may use only the keys under /shop/. The Secret guarded-passwords is yours to make.
apiVersion: etcd.database.coreos.com/v1beta2
kind: EtcdCluster
metadata:
  name: guarded
spec:
  size: 3
  TLS:
    generated: {}
  auth:
    rootPasswordSecretRef: { name: guarded-passwords, key: root }
    users:
      - name: shop
        passwordSecretRef: { name: guarded-passwords, key: shop }
        roles: [shop]
    roles:
      - name: shop
        permissions:
          - { prefix: /shop/, access: ReadWrite }
  compaction:
    retention: 1h
