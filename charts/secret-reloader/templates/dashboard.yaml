{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.dashboard.enabled }}
{{- $source := dict "type" "prometheus" "uid" "${source}" }}
{{- $panels := list }}
{{- /* The chart's own come first. */}}
{{- range $index, $it := include "base.monitoring" (dict "root" . "key" "panels") | fromYamlArray | reverse }}
{{- $panels = append $panels (dict
  "id" (add1 $index)
  "type" "timeseries"
  "title" $it.title
  "datasource" $source
  "gridPos" (dict "w" 8 "h" 8 "x" (mul 8 (mod $index 3)) "y" (mul 8 (div $index 3)))
  "fieldConfig" (dict "defaults" (dict "unit" ($it.unit | default "short")) "overrides" list)
  "targets" (list (dict "refId" "A" "datasource" $source "expr" $it.expr "legendFormat" $it.legend))
) }}
{{- end }}
{{- $job := include "base.job" . }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "base.metadata" (dict "root" . "labels" .Values.dashboard.labels) | nindent 2 }}
data:
  {{ replace "/" "-" $job }}.json: {{ dict
    "uid" (printf "deckhand-%s" (sha256sum $job | trunc 12))
    "title" (printf "Deckhand: %s" $job)
    "tags" (list "deckhand")
    "schemaVersion" 39
    "refresh" "1m"
    "time" (dict "from" "now-6h" "to" "now")
    "templating" (dict "list" (list (dict "name" "source" "label" "Data source" "type" "datasource" "query" "prometheus")))
    "panels" $panels
    | toJson | quote }}
{{- end }}
