{{/* What the guard's pods and the hook's pod share. */}}
{{- define "reachguard.podBasics" -}}
serviceAccountName: kube-reachguard
priorityClassName: {{ .Values.priorityClassName | default "kube-reachguard" | quote }}
enableServiceLinks: false
{{- if or (eq .Values.placement "control-plane") .Values.cluster.hostNetwork }}
hostNetwork: true
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- if eq .Values.placement "control-plane" }}
tolerations:
  - operator: Exists
{{- else if .Values.tolerations }}
tolerations:
  {{- toYaml .Values.tolerations | nindent 2 }}
{{- end }}
{{- end }}

{{- define "reachguard.containerBasics" -}}
{{- with .Values.image -}}
{{- $version := ternary (printf "@%s" .digest) (printf ":%s" (toString .tag | default $.Chart.AppVersion)) (ne .digest "") -}}
image: {{ print .repository $version | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
{{- with .Values.resources }}
resources:
  {{- toYaml . | nindent 2 }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  - name: HOST_IP
    valueFrom:
      fieldRef:
        fieldPath: status.hostIP
  - name: POD_IP
    valueFrom:
      fieldRef:
        fieldPath: status.podIP
{{- end }}

{{- define "reachguard.commonArgs" -}}
- --namespace={{ .Release.Namespace }}
- --policy=/etc/reachguard/policy/policy.yaml
{{- if and (eq .Values.placement "control-plane") .Values.controlPlane.apiserver }}
- {{ print "--apiserver=" .Values.controlPlane.apiserver | quote }}
{{- end }}
{{- end }}

{{/* The terms that select the nodes of the apiservers, as JSON. */}}
{{- define "reachguard.controlPlaneTerms" -}}
{{- $terms := list }}
{{- range $key, $value := .Values.nodeSelector }}
{{- $terms = append $terms (dict "key" $key "operator" "In" "values" (list $value)) }}
{{- end }}
{{- if $terms }}
{{- $terms = list (dict "matchExpressions" $terms) }}
{{- else }}
{{- range list "control-plane" "controlplane" }}
{{- $label := dict "key" (print "node-role.kubernetes.io/" .) "operator" "Exists" }}
{{- $terms = append $terms (dict "matchExpressions" (list $label)) }}
{{- end }}
{{- end }}
{{- toJson $terms }}
{{- end }}

{{- define "reachguard.guardPod" -}}
{{- $onControlPlane := eq .Values.placement "control-plane" -}}
{{- $tlsFromFiles := ne .Values.tls.source "self-signed" -}}
metadata:
  labels:
    {{- $own := merge (include "reachguard.selector" . | fromYaml) (include "reachguard.labels" . | fromYaml) }}
    {{- merge $own .Values.podLabels | toYaml | nindent 4 }}
  {{- with .Values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- include "reachguard.podBasics" . | nindent 2 }}
  {{- if $onControlPlane }}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          {{- include "reachguard.controlPlaneTerms" . | fromJsonArray | toYaml | nindent 10 }}
  {{- else }}
  {{- with .Values.nodeSelector }}
  nodeSelector:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- /* No matchLabelKeys: inside a vcluster, the host refuses the copy of a pod that has them. */}}
  topologySpreadConstraints:
    {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
    - topologyKey: {{ . }}
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "reachguard.selector" $ | nindent 10 }}
    {{- end }}
  {{- end }}
  containers:
    - name: guard
      {{- include "reachguard.containerBasics" . | nindent 6 }}
      args:
        - serve
        {{- include "reachguard.commonArgs" . | nindent 8 }}
        - --bind={{ ternary "127.0.0.1" "$(POD_IP)" $onControlPlane }}
        - --port={{ .Values.ports.webhook }}
        - --health-bind=$(POD_IP)
        - --health-port={{ .Values.ports.health }}
        {{- if $onControlPlane }}
        - --handover=/run/reachguard/ready.sock
        # This pod is in no Service's endpoints, so only the apiserver's open connections have to move.
        - --drain=2
        {{- end }}
        {{- if not .Values.probe.enabled }}
        - --no-probe
        {{- end }}
        {{- if $tlsFromFiles }}
        - --tls-cert=/etc/reachguard/tls/tls.crt
        - --tls-key=/etc/reachguard/tls/tls.key
        {{- else }}
        - --tls-secret=kube-reachguard-self-signed
        - --tls-lifetime={{ .Values.tls.lifetime }}
        # Both names, so that a change of placement needs no new certificate.
        - --tls-name=127.0.0.1
        - --tls-name=kube-reachguard.{{ .Release.Namespace }}.svc
        {{- end }}
      {{- if $onControlPlane }}
      # No ports are declared, or the scheduler would keep this pod off the node until the old one had gone. The old pod
      # also answers the two probes below until then, so this one asks the new process itself.
      startupProbe:
        exec:
          command: [node, -e, "net.connect('/run/reachguard/ready.sock').end()"]
        periodSeconds: 2
        timeoutSeconds: 10
        # An hour: a restart does not help a guard that waits for its apiserver.
        failureThreshold: 1800
      {{- else }}
      ports:
        - name: webhook
          containerPort: {{ .Values.ports.webhook }}
        - name: health
          containerPort: {{ .Values.ports.health }}
      {{- end }}
      readinessProbe:
        httpGet: {path: /readyz, port: {{ .Values.ports.health }}}
        periodSeconds: 2
        timeoutSeconds: 3
        failureThreshold: 3
      # /healthz does not depend on the apiserver, so only a stuck process is restarted.
      livenessProbe:
        httpGet: {path: /healthz, port: {{ .Values.ports.health }}}
        periodSeconds: 10
        timeoutSeconds: 5
        failureThreshold: 6
      volumeMounts:
        - {name: policy, mountPath: /etc/reachguard/policy, readOnly: true}
        {{- if $onControlPlane }}
        - {name: run, mountPath: /run/reachguard}
        {{- end }}
        {{- if $tlsFromFiles }}
        - {name: tls, mountPath: /etc/reachguard/tls, readOnly: true}
        {{- end }}
  volumes:
    - name: policy
      configMap:
        name: kube-reachguard-policy
    {{- if $onControlPlane }}
    - name: run
      emptyDir: {}
    {{- end }}
    {{- if $tlsFromFiles }}
    - name: tls
      secret:
        secretName: {{ ternary .Values.tls.secretName "kube-reachguard-tls" (eq .Values.tls.source "secret") | quote }}
        # Naming the keys makes the pod wait until they are there.
        items:
          - {key: tls.crt, path: tls.crt}
          - {key: tls.key, path: tls.key}
    {{- end }}
{{- end }}
