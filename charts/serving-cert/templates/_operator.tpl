{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch, patch]
# It deletes no Secret, but some clusters let only those who may delete an object change its owner.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, create, patch, delete]
{{- if has "configmaps" .Values.settings.injectInto }}
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, patch{{ if .Values.settings.publishConfigmap }}, create{{ end }}]
{{- end }}
{{- end }}

{{- define "operator.clusterRules" }}
{{- $kinds := .Values.settings.injectInto }}
{{- if has "webhooks" $kinds }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if has "crds" $kinds }}
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if has "apiservices" $kinds }}
- apiGroups: [apiregistration.k8s.io]
  resources: [apiservices]
  verbs: [get, list, watch, patch]
{{- end }}
{{- if .Values.settings.publishConfigmap }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- if and .Values.namespaces (or .Values.settings.publishConfigmap (without $kinds "configmaps" "secrets")) }}
# Events about cluster-wide objects go to the namespace default.
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}
{{- end }}

{{/* What it may do in the CA's namespace. RBAC cannot limit `create` to a name. */}}
{{- define "operator.caRules" }}
{{- $managed := eq .Values.settings.caMode "managed" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Values.settings.caSecret | quote }}]
  verbs: [get, list, watch{{ if $managed }}, patch{{ end }}]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ .Values.settings.caConfigmap | quote }}]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [configmaps{{ if $managed }}, secrets{{ end }}]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "operator.notes" }}
To give a Service a certificate:

  kubectl annotate service NAME service.beta.openshift.io/serving-cert-secret-name=NAME-tls

Back up the CA, which is the Secret {{ .Values.settings.caSecret }} in the namespace {{ .Values.settings.caNamespace | default .Release.Namespace }}.
{{- end }}
