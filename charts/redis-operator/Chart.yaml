apiVersion: v2
name: redis-operator
description: Runs replicated Redis on Kubernetes and fails it over without Sentinel
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
