# The guard fills these in. They are shipped empty so that an uninstall removes them.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  {{- include "reachguard.namespacedMetadata" . | nindent 2 }}
---
# Replicas claim here the addresses that they give to new Services.
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: kube-reachguard-addresses
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
{{- if eq .Values.tls.source "self-signed" }}
---
apiVersion: v1
kind: Secret
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: kube-reachguard-self-signed
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
type: Opaque
{{- end }}
{{- if .Values.probe.enabled }}
---
# Helm 4 deletes webhook configurations first, when the guard could still recreate this one. It deletes a List last.
apiVersion: v1
kind: List
metadata:
  name: 0-reachguard-canary
items:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: 0-reachguard-canary
      labels:
        {{- include "reachguard.labels" . | nindent 8 }}
{{- end }}
