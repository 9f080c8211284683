# Saves the cluster "old" of the etcd operator as old.db, for a new cluster's spec.restore.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: move
spec:
  accessModes: [ReadWriteOnce]
  resources: { requests: { storage: 1Gi } }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: move
spec:
  template:
    spec:
      restartPolicy: OnFailure
      securityContext:
        { runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: save
          image: quay.io/coreos/etcd:v3.4.23
          command: [/usr/local/bin/etcdctl, --endpoints=http://old-client:2379, snapshot, save, /move/old.db]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: move, mountPath: /move }]
      volumes: [{ name: move, persistentVolumeClaim: { claimName: move } }]
