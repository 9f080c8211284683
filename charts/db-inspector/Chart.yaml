apiVersion: v2
name: db-inspector
description: Inspects, heals and upgrades databases on Kubernetes, member by member
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
