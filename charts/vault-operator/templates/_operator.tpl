{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
- apiGroups: [vault.security.coreos.com]
  resources: [vaultservices]
  # patch is for the finalizer.
  verbs: [get, list, watch, patch]
- apiGroups: [vault.security.coreos.com]
  resources: [vaultrestores]
  verbs: [get, list, watch, create]
- apiGroups: [vault.security.coreos.com]
  resources: [vaultservices/status, vaultrestores/status]
  verbs: [patch]
# Some clusters ask for this of whoever sets an owner reference.
- apiGroups: [vault.security.coreos.com]
  resources: [vaultservices/finalizers, vaultrestores/finalizers]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets, configmaps, serviceaccounts]
  verbs: [get, list, watch, create, patch, delete]
# It deletes no Service, but some clusters ask for that right of whoever gives one a new owner.
- apiGroups: [""]
  resources: [services]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch, patch, delete]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  # create is for the volumes that the Jobs of an import write to.
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
# Only an Event says why a StatefulSet cannot make a pod.
- apiGroups: [""]
  resources: [events]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [networking.k8s.io]
  resources: [networkpolicies, ingresses]
  verbs: [get, list, watch, create, patch, delete]
# A route whose Gateway is taken off the list is still deleted.
- apiGroups: [gateway.networking.k8s.io]
  resources: [tlsroutes, httproutes, backendtlspolicies]
  verbs: [get, delete{{ if .Values.settings.allowedGateways }}, create, patch{{ end }}]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [monitoring.coreos.com]
  resources: [servicemonitors]
  verbs: [get, create, patch, delete]
# To find a Vault that the original operator runs, and start nothing beside it.
- apiGroups: [apps]
  resources: [deployments]
  verbs: [get]
- apiGroups: [etcd.database.coreos.com]
  resources: [etcdclusters]
  verbs: [get, create, patch]
{{- end }}

{{- define "operator.clusterRules" }}
{{- if .Values.settings.caBundleNamespaces }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{- define "operator.notes" }}
See the Vaults:
  kubectl get vault --all-namespaces

Keep a copy of each Secret NAME-unseal-keys outside the cluster: no snapshot opens without it.
Deleting the CustomResourceDefinition deletes every Vault.
{{- end }}
