{{- if .Values.alerts.enabled }}
{{- $rules := list }}
{{- $unknown := .Values.alerts.disabled }}
{{- range include "base.monitoring" (dict "root" . "key" "alerts") | fromYamlArray }}
{{- $unknown = without $unknown .alert }}
{{- if not (has .alert $.Values.alerts.disabled) }}{{ $rules = append $rules . }}{{ end }}
{{- end }}
{{- with $unknown }}
{{- fail (printf "alerts.disabled names no alert of this chart: %s" (join ", " .)) }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "base.metadata" (dict "root" . "labels" .Values.alerts.labels) | nindent 2 }}
spec:
  groups:
    - name: {{ include "base.job" . | quote }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
