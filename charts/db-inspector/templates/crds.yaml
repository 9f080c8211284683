{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.crds.enabled }}
{{- range $text := .Files.Get "crds.yaml" | splitList "\n---\n" }}
{{- with $crd := fromYaml $text }}
{{- /* Applied on the client's side, a definition must fit into an annotation. */}}
{{- $sync := "ServerSideApply=true" }}
{{- $annotations := deepCopy $.Values.crds.annotations }}
{{- if $.Values.crds.keep }}
{{- $_ := set $annotations "helm.sh/resource-policy" "keep" }}
{{- $sync = print $sync ",Prune=false,Delete=false" }}
{{- end }}
{{- $annotations = merge $annotations (dict "argocd.argoproj.io/sync-options" $sync) }}
{{- $metadata := dict "labels" (include "base.labels" $ | fromYaml) "annotations" $annotations }}
---
{{ merge $crd (dict "metadata" $metadata) | toYaml }}
{{- end }}
{{- end }}
{{- end }}
