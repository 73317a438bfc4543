# Of release 0.2.0, only what an upgrade can trip over: its values, a pod that declares and holds the node's ports, and
# the plain path.
{{- if eq .Values.placement "control-plane" }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kube-reachguard
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: &labels {app.kubernetes.io/name: kube-reachguard, app.kubernetes.io/component: guard}
  template:
    metadata:
      labels: *labels
    spec:
      hostNetwork: true
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      containers:
        - name: guard
          image: reachguard.test/node:1
          args:
            - -e
            - >-
              for (const port of [10290, 10291]) http.createServer((_, reply) => reply.end()).listen(port);
              process.on("SIGTERM", () => process.exit())
          ports:
            - {name: webhook, containerPort: 10290}
            - {name: health, containerPort: 10291}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
{{- else }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-reachguard
webhooks:
  - name: services.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    clientConfig:
      service: {namespace: {{ .Release.Namespace }}, name: kube-reachguard, port: 443, path: /validate}
{{- end }}
