{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "base.metadata" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "base.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- /* The kubelet's probes pass any policy. */}}
  {{- if .Values.metrics.enabled }}
  ingress:
    - ports:
        - port: {{ .Values.metrics.port }}
      {{- with .Values.networkPolicy.scrapers }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
  {{- end }}
  egress: {{- toYaml .Values.networkPolicy.egress | nindent 4 }}
{{- end }}
