{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
{{- end }}
