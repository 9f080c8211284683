apiVersion: v2
name: secret-reloader
description: Rolls Kubernetes workloads when their secrets change
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
