{{- if .Values.rbac.create }}
{{- $name := printf "%s:ca" (include "base.globalName" .) }}
{{- $namespace := .Values.settings.caNamespace | default .Release.Namespace }}
{{- $rules := include "operator.caRules" . | fromYamlArray }}
{{ include "base.role" (dict "root" . "name" $name "namespace" $namespace "rules" $rules) }}
{{- end }}
