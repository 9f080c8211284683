# One master and two replicas. Clients write to the Service redis-cache-master.
apiVersion: k8s.amaiz.com/v1alpha1
kind: Redis
metadata:
  name: cache
spec:
  replicas: 3
  redis:
    image: redis:8
