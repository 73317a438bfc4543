# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
  annotations:
    # Without this, AKS adds a namespaceSelector to every entry, which would hide kube-system from the guard.
    admissions.enforcer/disabled: "true"
    # The self-test compares the cluster with this, to find an entry or a binding that was removed or narrowed.
    reachguard.dev/installed: "{\"gate\":[{\"kind\":\"ValidatingAdmissionPolicy\",\"metadata\":{\"name\":\"kube-reachguard-deny\"},\"spec\":{\"failurePolicy\":\"Ignore\",\"matchConstraints\":{\"resourceRules\":[{\"apiGroups\":[\"admissionregistration.k8s.io\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"validatingwebhookconfigurations\",\"mutatingwebhookconfigurations\"]}]},\"paramKind\":{\"apiVersion\":\"reachguard.dev/v1alpha1\",\"kind\":\"Reachability\"}}},{\"kind\":\"ValidatingAdmissionPolicyBinding\",\"metadata\":{\"name\":\"kube-reachguard-deny\"},\"spec\":{\"paramRef\":{\"name\":\"cluster\",\"parameterNotFoundAction\":\"Allow\"},\"policyName\":\"kube-reachguard-deny\",\"validationActions\":[\"Deny\"]}},{\"kind\":\"ValidatingAdmissionPolicy\",\"metadata\":{\"name\":\"kube-reachguard-warn\"},\"spec\":{\"failurePolicy\":\"Ignore\",\"matchConstraints\":{\"resourceRules\":[{\"apiGroups\":[\"admissionregistration.k8s.io\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"validatingwebhookconfigurations\",\"mutatingwebhookconfigurations\"]}]},\"paramKind\":{\"apiVersion\":\"reachguard.dev/v1alpha1\",\"kind\":\"Reachability\"}}},{\"kind\":\"ValidatingAdmissionPolicyBinding\",\"metadata\":{\"name\":\"kube-reachguard-warn\"},\"spec\":{\"paramRef\":{\"name\":\"cluster\",\"parameterNotFoundAction\":\"Allow\"},\"policyName\":\"kube-reachguard-warn\",\"validationActions\":[\"Warn\"]}}],\"webhooks\":[{\"matchConditions\":[{\"expression\":\"request.operation != 'UPDATE' || object.spec.?type != oldObject.spec.?type || object.spec.?clusterIPs != oldObject.spec.?clusterIPs || object.spec.?ports != oldObject.spec.?ports || object.spec.?selector != oldObject.spec.?selector\",\"name\":\"changes-type-addresses-ports-or-selector\"}],\"name\":\"services.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\",\"DELETE\"],\"resources\":[\"services\"]}]},{\"name\":\"servicecidrs.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"networking.k8s.io\"],\"apiVersions\":[\"*\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"servicecidrs\"]}]},{\"matchConditions\":[{\"expression\":\"object.metadata.name == 'kubeadm-config'\",\"name\":\"is-kubeadm-config\"}],\"name\":\"kubeadm-config.reachguard.dev\",\"namespaceSelector\":{\"matchLabels\":{\"kubernetes.io/metadata.name\":\"kube-system\"}},\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"configmaps\"]}]},{\"matchConditions\":[{\"expression\":\"object.metadata.?name.orValue('') in ['antrea-config', 'canal-config', 'cilium-config', 'kube-flannel-cfg', 'kuryr-config', 'ovn-config']\",\"name\":\"is-a-cni-config\"},{\"expression\":\"request.operation != 'UPDATE' || object.?data != oldObject.?data\",\"name\":\"changes-data\"}],\"name\":\"cni-config.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"configmaps\"]}]},{\"matchConditions\":[{\"expression\":\"request.operation != 'UPDATE' || object.?spec != oldObject.?spec\",\"name\":\"changes-spec\"}],\"name\":\"cni-pools.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"crd.projectcalico.org\"],\"apiVersions\":[\"*\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"ippools\"]},{\"apiGroups\":[\"projectcalico.org\"],\"apiVersions\":[\"*\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"ippools\"]},{\"apiGroups\":[\"operator.tigera.io\"],\"apiVersions\":[\"*\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"installations\"]}]},{\"matchConditions\":[{\"expression\":\"request.operation != 'UPDATE' || object.?spec != oldObject.?spec\",\"name\":\"changes-spec\"}],\"name\":\"networkpolicies.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"networking.k8s.io\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\",\"DELETE\"],\"resources\":[\"networkpolicies\"]}]},{\"matchConditions\":[{\"expression\":\"object.spec.?replicas.orValue(1) \\u003e 0\",\"name\":\"wants-pods\"},{\"expression\":\"request.operation != 'UPDATE' || oldObject.spec.?replicas.orValue(1) == 0 || object.spec.template != oldObject.spec.template\",\"name\":\"is-new-or-changes-template-or-scales-from-zero\"}],\"name\":\"workloads.reachguard.dev\",\"namespaceSelector\":{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\",\"operator\":\"NotIn\",\"values\":[\"kube-reachguard\"]}]},\"rules\":[{\"apiGroups\":[\"apps\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"deployments\",\"statefulsets\",\"daemonsets\"]}]},{\"matchConditions\":[{\"expression\":\"oldObject.spec.?replicas.orValue(1) \\u003e 0\",\"name\":\"had-replicas\"},{\"expression\":\"request.operation == 'DELETE' || object.spec.?replicas.orValue(1) == 0\",\"name\":\"is-deleted-or-scales-to-zero\"},{\"expression\":\"!has(oldObject.metadata.deletionTimestamp) \\u0026\\u0026 !(request.userInfo.username in [ 'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller', 'system:kube-controller-manager'])\",\"name\":\"is-no-cleanup\"}],\"name\":\"stopped-workloads.reachguard.dev\",\"namespaceSelector\":{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\",\"operator\":\"NotIn\",\"values\":[\"kube-reachguard\"]}]},\"rules\":[{\"apiGroups\":[\"apps\"],\"apiVersions\":[\"v1\"],\"operations\":[\"UPDATE\",\"DELETE\"],\"resources\":[\"deployments\",\"statefulsets\",\"daemonsets\"]}]},{\"matchConditions\":[{\"expression\":\"object.?spec.?replicas.orValue(0) == 0 \\u0026\\u0026 oldObject.?spec.?replicas.orValue(0) \\u003e 0\",\"name\":\"scales-to-zero\"}],\"name\":\"scale.reachguard.dev\",\"namespaceSelector\":{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\",\"operator\":\"NotIn\",\"values\":[\"kube-reachguard\"]}]},\"rules\":[{\"apiGroups\":[\"apps\"],\"apiVersions\":[\"v1\"],\"operations\":[\"UPDATE\"],\"resources\":[\"deployments/scale\",\"statefulsets/scale\"]}]},{\"name\":\"evictions.reachguard.dev\",\"namespaceSelector\":{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\",\"operator\":\"NotIn\",\"values\":[\"kube-reachguard\"]}]},\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\"],\"resources\":[\"pods/eviction\"]}]},{\"matchConditions\":[{\"expression\":\"!has(oldObject.metadata.deletionTimestamp)\",\"name\":\"is-not-yet-terminating\"}],\"name\":\"namespaces.reachguard.dev\",\"namespaceSelector\":{\"matchExpressions\":[{\"key\":\"kubernetes.io/metadata.name\",\"operator\":\"NotIn\",\"values\":[\"kube-reachguard\"]}]},\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"DELETE\"],\"resources\":[\"namespaces\"]}]}]}"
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
      - name: changes-type-addresses-ports-or-selector
        expression: >-
          request.operation != 'UPDATE' ||
          object.spec.?type != oldObject.spec.?type ||
          object.spec.?clusterIPs != oldObject.spec.?clusterIPs ||
          object.spec.?ports != oldObject.spec.?ports ||
          object.spec.?selector != oldObject.spec.?selector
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
  - name: cni-config.reachguard.dev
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
    matchConditions:
      - name: is-a-cni-config
        expression: object.metadata.?name.orValue('') in ['antrea-config', 'canal-config', 'cilium-config', 'kube-flannel-cfg', 'kuryr-config', 'ovn-config']
      - name: changes-data
        expression: request.operation != 'UPDATE' || object.?data != oldObject.?data
  - name: cni-pools.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [crd.projectcalico.org]
        apiVersions: ["*"]
        resources: [ippools]
        operations: [CREATE, UPDATE]
      - apiGroups: [projectcalico.org]
        apiVersions: ["*"]
        resources: [ippools]
        operations: [CREATE, UPDATE]
      - apiGroups: [operator.tigera.io]
        apiVersions: ["*"]
        resources: [installations]
        operations: [CREATE, UPDATE]
    matchConditions:
      - name: changes-spec
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  - name: networkpolicies.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [networkpolicies]
        operations: [CREATE, UPDATE, DELETE]
    matchConditions:
      - name: changes-spec
        expression: request.operation != 'UPDATE' || object.?spec != oldObject.?spec
  # Never a denial: the guard only learns from these writes where a webhook's pods will run.
  - name: workloads.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-reachguard"]
    matchConditions:
      - name: wants-pods
        expression: object.spec.?replicas.orValue(1) > 0
      - name: is-new-or-changes-template-or-scales-from-zero
        expression: >-
          request.operation != 'UPDATE' ||
          oldObject.spec.?replicas.orValue(1) == 0 ||
          object.spec.template != oldObject.spec.template
  - name: stopped-workloads.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [UPDATE, DELETE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-reachguard"]
    matchConditions:
      - name: had-replicas
        expression: oldObject.spec.?replicas.orValue(1) > 0
      - name: is-deleted-or-scales-to-zero
        expression: request.operation == 'DELETE' || object.spec.?replicas.orValue(1) == 0
      - name: is-no-cleanup
        expression: >-
          !has(oldObject.metadata.deletionTimestamp) &&
          !(request.userInfo.username in [
          'system:serviceaccount:kube-system:generic-garbage-collector',
          'system:serviceaccount:kube-system:namespace-controller',
          'system:kube-controller-manager'])
  - name: scale.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments/scale, statefulsets/scale]
        operations: [UPDATE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-reachguard"]
    matchConditions:
      # A Scale leaves out a count of zero.
      - name: scales-to-zero
        expression: object.?spec.?replicas.orValue(0) == 0 && oldObject.?spec.?replicas.orValue(0) > 0
  - name: evictions.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods/eviction]
        operations: [CREATE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-reachguard"]
  - name: namespaces.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/validate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces]
        operations: [DELETE]
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: ["kube-reachguard"]
    matchConditions:
      - name: is-not-yet-terminating
        expression: "!has(oldObject.metadata.deletionTimestamp)"
