apiVersion: v2
name: serving-cert
description: Gives Kubernetes Services TLS certificates and renews them
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
