{{- define "reloader.keySecret" }}{{ include "base.name" . }}-key{{ end }}

{{/* What the operator may do in the namespaces that it watches. */}}
{{- define "operator.namespacedRules" }}
{{- $settings := .Values.settings }}
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets]
  verbs: [get, list, watch, patch]
{{- range list "secrets" "configmaps" }}
{{- if not (has . $settings.resourcesToIgnore) }}
- apiGroups: [""]
  resources: [{{ . }}]
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- if not (has "cronjobs" $settings.ignoredWorkloadTypes) }}
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get, list, watch, patch]
- apiGroups: [batch]
  resources: [cronjobs/status]
  verbs: [patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, create, delete]
{{- end }}
{{- if not (has "jobs" $settings.ignoredWorkloadTypes) }}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, list, watch, patch, create, delete]
{{- end }}
{{- if $settings.isArgoRollouts }}
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [get, list, watch, patch]
{{- end }}
{{- end }}

{{- define "operator.clusterRules" }}
{{- if .Values.settings.namespaceSelector }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
{{- end }}
{{- end }}

{{/* The key of the fingerprints, and the manifests of Jobs that are being replaced. */}}
{{- define "operator.ownNamespaceRules" }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "reloader.keySecret" . | quote }}]
  verbs: [get]
{{- if not (has "jobs" .Values.settings.ignoredWorkloadTypes) }}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch, delete]
{{- end }}
{{- end }}

{{/* Stops an installation that sets Vault up and would watch nothing in it. */}}
{{- define "reloader.requireAllowedPaths" }}
{{- $vault := .Values.vault }}
{{- $setUp := or $vault.address $vault.tokenSecret $vault.tlsSecret $vault.namespace (not (has $vault.role (list "" "default"))) (not (has $vault.authPath (list "" "kubernetes"))) }}
{{- $allowed := or (join "" .Values.settings.vaultAllowedPaths) (contains "--vault-allowed-paths" (toJson .Values.extraArgs)) }}
{{- range .Values.extraEnv }}
{{- if hasPrefix "VAULT_" .name }}{{ $setUp = true }}{{ end }}
{{- if eq .name "DECKHAND_VAULT_ALLOWED_PATHS" }}{{ $allowed = true }}{{ end }}
{{- end }}
{{- if and $setUp (not $allowed) }}
{{- fail `Vault is set up, so settings.vaultAllowedPaths must say which paths a workload may have watched. Use ["secret/data/{namespace}"] to keep each namespace to its own, or ["*"] for a single tenant: --set-json 'settings.vaultAllowedPaths=["*"]'` }}
{{- end }}
{{- end }}

{{- define "operator.env" }}
{{- include "reloader.requireAllowedPaths" . }}
{{- $vault := .Values.vault }}
{{- /* With an arena for each thread, what one has freed is of no use to the others. */}}
- name: MALLOC_ARENA_MAX
  value: "1"
- name: DECKHAND_KEY_SECRET
  value: {{ include "reloader.keySecret" . | quote }}
{{- $variables := dict "VAULT_ADDR" $vault.address "VAULT_PATH" $vault.authPath "VAULT_ROLE" $vault.role "VAULT_NAMESPACE" $vault.namespace }}
{{- with $vault.tlsSecret }}
{{- $variables = merge $variables (dict "VAULT_TLS_SECRET" . "VAULT_TLS_SECRET_NS" ($vault.tlsSecretNamespace | default $.Release.Namespace)) }}
{{- end }}
{{- if $vault.tokenSecret }}
{{- $variables = set $variables "VAULT_TOKEN_PATH" "/var/run/secrets/vault/token" }}
{{- end }}
{{- range $name, $value := $variables }}
{{- if $value }}
- name: {{ $name }}
  value: {{ $value | quote }}
{{- end }}
{{- end }}
{{- end }}

{{/* A file, so that a new token arrives without a restart. */}}
{{- define "operator.volumes" }}
{{- with .Values.vault.tokenSecret }}
- name: vault-token
  secret:
    secretName: {{ . | quote }}
{{- end }}
{{- end }}

{{- define "operator.volumeMounts" }}
{{- if .Values.vault.tokenSecret }}
- name: vault-token
  mountPath: /var/run/secrets/vault
  readOnly: true
{{- end }}
{{- end }}

{{- define "operator.notes" }}
To have a workload follow its Secrets and ConfigMaps:
  kubectl annotate deployment NAME reloader.stakater.com/auto=true
{{- end }}
