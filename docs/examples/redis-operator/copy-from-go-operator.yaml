# Copies the data of the Go operator's group "cache" to cache.rdb on the claim "backups".
# If the group has a password, give the container REDISCLI_AUTH.
apiVersion: batch/v1
kind: Job
metadata:
  name: copy-cache
spec:
  template:
    spec:
      restartPolicy: Never
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: copy
          image: redis:8
          command: [redis-cli, -h, redis-cache-master, --rdb, /backups/cache.rdb]
          volumeMounts:
            - { name: backups, mountPath: /backups }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
      volumes:
        - name: backups
          persistentVolumeClaim: { claimName: backups }
