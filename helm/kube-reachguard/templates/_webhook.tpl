{{- define "reachguard.webhookMetadata" -}}
labels:
  {{- include "reachguard.labels" . | nindent 2 }}
annotations:
  # Without this, AKS adds a namespaceSelector to every entry, which would hide kube-system from the guard.
  admissions.enforcer/disabled: "true"
  {{- if eq .Values.tls.source "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/kube-reachguard
  {{- end }}
  {{- if not .describing }}
  # The self-test compares the cluster with this, to find an entry or a binding that was removed or narrowed.
  reachguard.dev/installed: {{ include "reachguard.installed" . | quote }}
  {{- end }}
{{- end }}

{{/*
What the calling template and the gate match, as JSON. It renders them once more, so the description cannot differ
from them. `describing` ends the recursion.
*/}}
{{- define "reachguard.installed" -}}
{{- $context := set (omit . "describing") "describing" true -}}
{{- $configuration := include .Template.Name $context | fromYaml -}}
{{- $webhooks := list -}}
{{- range $configuration.webhooks -}}
{{- $webhooks = append $webhooks (pick . "name" "rules" "namespaceSelector" "objectSelector" "matchConditions") -}}
{{- end -}}
{{- $gate := list -}}
{{- if eq $configuration.kind "ValidatingWebhookConfiguration" -}}
{{- range include (print .Template.BasePath "/gate.yaml") $context | splitList "\n---" -}}
{{- $object := fromYaml . -}}
{{- if $object.kind -}}
{{- $spec := omit $object.spec "variables" "validations" -}}
{{- $gate = append $gate (dict "kind" $object.kind "metadata" (pick $object.metadata "name") "spec" $spec) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- dict "webhooks" $webhooks "gate" $gate | toJson -}}
{{- end }}

{{/* How the apiserver calls the guard. Takes a list: the root context, and the path. */}}
{{- define "reachguard.call" -}}
{{- $path := last . -}}
{{- with first . -}}
admissionReviewVersions: [v1]
failurePolicy: Ignore
timeoutSeconds: {{ .Values.webhook.timeoutSeconds }}
sideEffects: NoneOnDryRun
clientConfig:
  {{- if eq .Values.placement "control-plane" }}
  url: https://127.0.0.1:{{ .Values.ports.webhook }}{{ $path }}
  {{- else }}
  service:
    namespace: {{ .Release.Namespace | quote }}
    name: kube-reachguard
    port: 443
    {{- /*
    The guard fills in the path, with a token. A pod of 0.2.0 or earlier answers only on the plain path, so an upgrade
    leaves that one in place, and the guard replaces it when those pods have gone.
    */}}
    {{- $stored := lookup "admissionregistration.k8s.io/v1" "ValidatingWebhookConfiguration" "" "kube-reachguard" }}
    {{- if eq $path (dig "clientConfig" "service" "path" "" ($stored.webhooks | default (list dict) | first)) }}
    path: {{ $path }}
    {{- end }}
  {{- end }}
  {{- if eq .Values.tls.source "secret" }}
  caBundle: {{ b64enc .Values.tls.caBundle }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "reachguard.otherNamespaces" -}}
namespaceSelector:
  matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values: [{{ .Release.Namespace | quote }}]
{{- end }}
