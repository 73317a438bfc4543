{{- define "reachguard.webhookMetadata" -}}
{{ include "reachguard.metadata" . }}
{{- if eq .Values.tls.source "cert-manager" }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/kube-reachguard
{{- end }}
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
    path: {{ $path }}
  {{- end }}
  {{- if eq .Values.tls.source "secret" }}
  caBundle: {{ b64enc .Values.tls.caBundle }}
  {{- end }}
{{- end }}
{{- end }}
