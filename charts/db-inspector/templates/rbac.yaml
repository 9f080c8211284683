{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.rbac.create }}
{{- $name := include "base.name" . }}
{{- $globalName := include "base.globalName" . }}
{{- $cluster := include "operator.clusterRules" . | fromYamlArray }}
{{- $namespaced := include "operator.namespacedRules" . | fromYamlArray }}
{{- $own := include "operator.ownNamespaceRules" . | fromYamlArray }}

{{- $namespaced = append $namespaced (dict "apiGroups" (list "events.k8s.io") "resources" (list "events") "verbs" (list "create")) }}
{{- if .Values.leaderElection.enabled }}
{{- $own = append $own (dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "get" "create" "update")) }}
{{- end }}

{{- range .Values.namespaces }}
{{ include "base.role" (dict "root" $ "name" $globalName "namespace" . "rules" $namespaced) }}
{{- else }}
{{- $cluster = concat $cluster $namespaced }}
{{- end }}
{{- with $cluster }}
{{ include "base.role" (dict "root" $ "name" $globalName "rules" .) }}
{{- end }}
{{- with $own }}
{{ include "base.role" (dict "root" $ "name" $name "namespace" $.Release.Namespace "rules" .) }}
{{- end }}
{{- end }}
