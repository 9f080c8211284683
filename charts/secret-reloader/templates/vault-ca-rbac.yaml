{{- /* Vault's CA may lie in a namespace that the operator does not watch. */}}
{{- if and .Values.rbac.create .Values.vault.tlsSecret }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list .Values.vault.tlsSecret) "verbs" (list "get") }}
{{- $namespace := .Values.vault.tlsSecretNamespace | default .Release.Namespace }}
{{ include "base.role" (dict "root" . "name" (printf "%s:vault-ca" (include "base.globalName" .)) "namespace" $namespace "rules" (list $rule)) }}
{{- end }}
