{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.serviceMonitor.enabled }}
{{- if not .Values.metrics.enabled }}
{{- fail "serviceMonitor.enabled needs metrics.enabled" }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "base.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "base.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      {{- with .Values.serviceMonitor.interval }}
      interval: {{ . }}
      {{- end }}
      {{- /* So that `namespace` is that of the resource which a series describes. */}}
      honorLabels: true
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ include "base.job" . | quote }}
{{- end }}
