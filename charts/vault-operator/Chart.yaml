apiVersion: v2
name: vault-operator
description: Runs highly available Vault on Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
