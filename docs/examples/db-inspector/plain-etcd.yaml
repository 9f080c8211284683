# An etcd that no operator runs, to try a move on. See docs/moving.md.
apiVersion: v1
kind: Service
metadata:
  name: old-etcd
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app: old-etcd }
  ports: [{ name: client, port: 2379 }, { name: peer, port: 2380 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: old-etcd
spec:
  serviceName: old-etcd
  podManagementPolicy: Parallel
  selector:
    matchLabels: { app: old-etcd }
  template:
    metadata:
      labels: { app: old-etcd }
    spec:
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: etcd
          image: quay.io/coreos/etcd:v3.4.23
          command:
            - /usr/local/bin/etcd
            - --name=$(POD_NAME)
            - --data-dir=/var/etcd/data
            - --listen-client-urls=http://0.0.0.0:2379
            - --advertise-client-urls=http://$(POD_NAME).old-etcd:2379
            - --listen-peer-urls=http://0.0.0.0:2380
            - --initial-advertise-peer-urls=http://$(POD_NAME).old-etcd:2380
            - --initial-cluster=old-etcd-0=http://old-etcd-0.old-etcd:2380
          env:
            - name: POD_NAME
              valueFrom: { fieldRef: { fieldPath: metadata.name } }
          readinessProbe:
            httpGet: { path: /health, port: 2379 }
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: { cpu: 100m }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts: [{ name: data, mountPath: /var/etcd }]
      volumes: [{ name: data, emptyDir: {} }]
