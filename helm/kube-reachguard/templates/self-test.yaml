{{- if .Values.selfTest.enabled -}}
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ .Release.Namespace | quote }}
  name: kube-reachguard-self-test
  labels:
    {{- include "reachguard.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback,test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  # The command has a deadline of its own. This one is for a pod that never starts.
  activeDeadlineSeconds: {{ add .Values.selfTest.timeoutSeconds 120 }}
  # Helm removes no failed hook, not even on uninstall. Its log stays for a day.
  ttlSecondsAfterFinished: 86400
  template:
    metadata:
      labels:
        {{- $own := merge (dict "app.kubernetes.io/component" "self-test") (include "reachguard.labels" . | fromYaml) }}
        {{- merge $own .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      terminationGracePeriodSeconds: 1
      {{- include "reachguard.podBasics" . | nindent 6 }}
      {{- if eq .Values.placement "control-plane" }}
      # Only preferred: where there is no control-plane node, the hook must still run, and say so.
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range include "reachguard.controlPlaneTerms" . | fromJsonArray }}
            - weight: 100
              preference:
                {{- toYaml . | nindent 16 }}
            {{- end }}
      {{- else if .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml .Values.nodeSelector | nindent 8 }}
      {{- end }}
      containers:
        - name: self-test
          {{- include "reachguard.containerBasics" . | nindent 10 }}
          args:
            - self-test
            {{- include "reachguard.commonArgs" . | nindent 12 }}
            - --timeout={{ .Values.selfTest.timeoutSeconds }}
          volumeMounts:
            - {name: policy, mountPath: /etc/reachguard/policy, readOnly: true}
      volumes:
        - name: policy
          configMap:
            name: kube-reachguard-policy
{{- end }}
