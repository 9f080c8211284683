{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
{{- /* patch adds and removes the finalizer. */}}
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters]
  verbs: [get, list, watch, patch]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters/status]
  verbs: [patch]
- apiGroups: [database.arangodb.com]
  resources: [arangodeployments]
  verbs: [get, list, watch, patch]
- apiGroups: [database.arangodb.com]
  resources: [arangodeployments/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [pods, persistentvolumeclaims, services]
  verbs: [get, list, watch, create, patch, delete]
{{- /* The readiness gate of ArangoDB's dbservers. */}}
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [monitoring.coreos.com]
  resources: [servicemonitors]
  verbs: [get, create, patch, delete]
{{- /* Watched as metadata. Only those that a resource names are read, and only ArangoDB's keys and certificates written. */}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
{{- end }}

{{/* A cordon makes an ArangoDB dbserver hand over the shards that it leads. */}}
{{- define "operator.clusterRules" }}
{{- if .Values.settings.watchNodes }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "operator.notes" }}
See the databases, and what is being done to each:
  kubectl get etcd,arango --all-namespaces

Deleting a CustomResourceDefinition deletes every database of its kind. Its volumes stay, unless it says whenDeleted: Delete.
{{- end }}
