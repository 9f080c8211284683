{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "base.name" . | replace "." "-" }}-metrics
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "base.labels" . | nindent 4 }}
spec:
  selector: {{- include "base.selectorLabels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- end }}
