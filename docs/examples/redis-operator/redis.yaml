# One master and two replicas. Clients write to the Service redis-cache-master.
# With no volumes and no password, this is a cache that any pod may use. durable.yaml has both.
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: cache
spec:
  replicas: 3
  redis:
    image: redis:8
