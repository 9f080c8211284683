{{- /* Written by `cargo xtask gen-charts` from charts/_base. Do not edit. */ -}}
{{/*
Names, labels and settings that the other templates share.

A chart fills in the "operator.*" templates in its own _operator.tpl. They are defined empty here so
that it may leave any of them out: an empty definition never replaces one that has a body.
*/}}
{{- define "operator.clusterRules" }}{{ end }}
{{- define "operator.namespacedRules" }}{{ end }}
{{- define "operator.ownNamespaceRules" }}{{ end }}
{{- define "operator.env" }}{{ end }}
{{- define "operator.volumes" }}{{ end }}
{{- define "operator.volumeMounts" }}{{ end }}
{{- define "operator.notes" }}{{ end }}

{{/* The name of the release's objects. A long one ends in a digest, so that two stay distinct. */}}
{{- define "base.name" -}}
{{- $name := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) -}}
{{- if gt (len $name) 54 -}}
{{- printf "%s-%s" ($name | trunc 45 | trimSuffix "-") ($name | sha256sum | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end }}

{{/* The name of RBAC objects outside the release's namespace, where a namesake release may have its own. */}}
{{- define "base.globalName" -}}
{{ .Release.Namespace }}:{{ include "base.name" . }}
{{- end }}

{{- define "base.serviceAccountName" -}}
{{- if .Values.serviceAccount.create -}}
{{ .Values.serviceAccount.name | default (include "base.name" .) }}
{{- else -}}
{{ required "serviceAccount.name must be set when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end -}}
{{- end }}

{{- define "base.selectorLabels" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "base.labels" -}}
{{ include "base.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: deckhand
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of an object of the release. Takes root, and any further labels. */}}
{{- define "base.metadata" -}}
name: {{ include "base.name" .root }}
namespace: {{ .root.Release.Namespace | quote }}
labels: {{- merge (include "base.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 2 }}
{{- end }}

{{/* The release's label in Prometheus. A resource's own namespace replaces the release's there. */}}
{{- define "base.job" -}}
{{ .Release.Namespace }}/{{ include "base.name" . }}
{{- end }}

{{/* The common alerts and panels with the chart's own. Takes root, and a key: alerts or panels. */}}
{{- define "base.monitoring" -}}
{{- $all := list }}
{{- $files := .root.Files }}
{{- range list "common" (ternary "" "resources" (empty ($files.Get "crds.yaml"))) "own" | compact }}
{{- $text := $files.Get (printf "monitoring/%s.yaml" .) | replace "$job" (include "base.job" $.root) }}
{{- $all = concat $all (get (fromYaml $text) $.key) }}
{{- end }}
{{- toYaml $all }}
{{- end }}

{{- define "base.image" -}}
{{- $image := .Values.image -}}
{{- $registry := $image.registry | trimSuffix "/" | default (ternary "localhost/deckhand" "" (empty $image.repository)) -}}
{{ list $registry ($image.repository | default .Chart.Name) | compact | join "/" }}:{{ $image.tag | default .Chart.AppVersion }}
{{- with $image.digest }}@{{ . }}{{ end }}
{{- end }}

{{/*
Turns a map of settings into environment variables: resyncPeriod becomes DECKHAND_RESYNC_PERIOD.
Lists are joined with commas, and what is empty is left to the operator's default. Settings travel
in the environment because `explain`, run through kubectl exec, must see them too.
*/}}
{{- define "base.settings" -}}
{{- range $key, $value := . }}
{{- $text := "" }}
{{- if kindIs "slice" $value }}{{ $text = join "," $value }}
{{- else if kindIs "string" $value }}{{ $text = $value }}
{{- else if not (kindIs "invalid" $value) }}{{ $text = toJson $value }}
{{- end }}
{{- if $text }}
- name: DECKHAND_{{ regexReplaceAll "([a-z0-9])([A-Z])" $key "${1}_${2}" | upper }}
  {{- /* The kubelet would expand $(NAME) in a value. */}}
  value: {{ $text | replace "$" "$$" | quote }}
{{- end }}
{{- end }}
{{- end }}

{{- define "base.env" -}}
- name: POD_NAME
  valueFrom:
    fieldRef:
      fieldPath: metadata.name
- name: DECKHAND_MEMORY_LIMIT
  valueFrom:
    resourceFieldRef:
      resource: limits.memory
      divisor: "1"
{{- $pullSecrets := list }}
{{- range .Values.imagePullSecrets }}{{ $pullSecrets = append $pullSecrets .name }}{{ end }}
{{- include "base.settings" (dict
  "namespaces" .Values.namespaces
  "watchLabelSelector" .Values.watchLabelSelector
  "leaderElect" .Values.leaderElection.enabled
  "leaderElectLeaseDuration" .Values.leaderElection.leaseDuration
  "leaderElectRenewDeadline" .Values.leaderElection.renewDeadline
  "leaderElectRetryPeriod" .Values.leaderElection.retryPeriod
  "leaderElectResourceName" (include "base.name" .)
  "operatorNamespace" .Release.Namespace
  "operatorImage" (include "base.image" .)
  "operatorImagePullPolicy" .Values.image.pullPolicy
  "operatorImagePullSecrets" $pullSecrets
  "clusterDomain" .Values.clusterDomain
  "resyncPeriod" .Values.resyncPeriod
  "reconcileTimeout" .Values.reconcileTimeout
  "maxConcurrentReconciles" .Values.maxConcurrentReconciles
  "metricsBindAddress" (ternary (printf ":%v" .Values.metrics.port) "0" .Values.metrics.enabled)
  "healthProbeBindAddress" (printf ":%v" .Values.health.port)
  "logLevel" .Values.log.level
  "logFormat" .Values.log.format
) }}
{{- include "base.settings" .Values.settings }}
{{- with include "operator.env" . | trim }}
{{ . }}
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* A role with its binding. Takes root, name, rules, and a namespace unless it is cluster-wide. */}}
{{- define "base.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- range $rule := .rules }}
{{- if or (not (kindIs "map" $rule)) (contains "*" (toJson $rule)) }}
{{- fail (printf "an RBAC rule must name its groups, resources and verbs: %s" (toJson $rule)) }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "base.labels" .root | nindent 4 }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name | quote }}
  {{- with .namespace }}
  namespace: {{ . | quote }}
  {{- end }}
  labels: {{- include "base.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "base.serviceAccountName" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
