{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
- apiGroups: [k8s.amaiz.com]
  resources: [redis]
  verbs: [get, list, watch]
- apiGroups: [k8s.amaiz.com]
  resources: [redis/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [configmaps, secrets, services]
  verbs: [get, list, watch, create, patch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [list, watch, patch]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch]
{{- end }}

{{/* A cordon moves the master, and a node's state tells when a deleted pod has stopped. */}}
{{- define "operator.clusterRules" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}
