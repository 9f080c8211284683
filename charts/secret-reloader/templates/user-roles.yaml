{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{- if and .Values.rbac.create .Values.rbac.userRoles .Values.crds.enabled (.Files.Get "crds.yaml") }}
{{- $read := list "get" "list" "watch" }}
{{- $write := concat $read (list "create" "update" "patch" "delete" "deletecollection") }}
{{- /* Neither may write a status: that holds the operator's record of where the data is. */}}
{{- range $role, $verbs := dict "view" $read "edit" $write }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "deckhand:%s:%s" $.Chart.Name $role | quote }}
  labels: {{- include "base.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  {{- range $text := $.Files.Get "crds.yaml" | splitList "\n---\n" }}
  {{- with (fromYaml $text).spec }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .names.plural }}]
    verbs: {{ toJson $verbs }}
  {{- if (first .versions).subresources.scale }}
  - apiGroups: [{{ .group }}]
    resources: [{{ .names.plural }}/scale]
    verbs: {{ ternary (list "get") (list "get" "update" "patch") (eq $role "view") | toJson }}
  {{- end }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
