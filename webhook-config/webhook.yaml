# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.1.0"
webhooks:
  - name: services.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE, DELETE]
    matchConditions:
      - name: changes-type-addresses-or-ports
        expression: >-
          request.operation != 'UPDATE' ||
          object.spec.?type != oldObject.spec.?type ||
          object.spec.?clusterIPs != oldObject.spec.?clusterIPs ||
          object.spec.?ports != oldObject.spec.?ports
  - name: servicecidrs.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: ["*"]
        resources: [servicecidrs]
        operations: [CREATE, UPDATE]
  - name: kubeadm-config.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [configmaps]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    matchConditions:
      - name: is-kubeadm-config
        expression: object.metadata.name == 'kubeadm-config'
