{{- if .Values.rbac.create }}
{{- /* Named after the CA, so that Helm refuses a second release for it: a rotation waits only for one release's objects. */}}
{{- $ca := ternary .Values.settings.caSecret .Values.settings.caConfigmap (eq .Values.settings.caMode "managed") }}
{{- $name := printf "serving-cert:one-release-per-ca:%s" $ca }}
{{- $namespace := .Values.settings.caNamespace | default .Release.Namespace }}
{{- $rules := include "operator.caRules" . | fromYamlArray }}
{{ include "base.role" (dict "root" . "name" $name "namespace" $namespace "rules" $rules) }}
{{- end }}
