# Generated from helm/kube-reachguard by `npm run manifests`.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # These run in the order of their names. Called last, the guard cannot clash with what another webhook sets.
  name: zzzz-kube-reachguard
  labels:
    app.kubernetes.io/name: kube-reachguard
    app.kubernetes.io/version: "0.3.0"
  annotations:
    # Without this, AKS adds a namespaceSelector to every entry, which would hide kube-system from the guard.
    admissions.enforcer/disabled: "true"
    # The self-test compares the cluster with this, to find an entry or a binding that was removed or narrowed.
    reachguard.dev/installed: "{\"gate\":[],\"webhooks\":[{\"matchConditions\":[{\"expression\":\"object.spec.type != 'ExternalName' \\u0026\\u0026 (request.operation == 'CREATE' || oldObject.spec.type == 'ExternalName' || (object.spec.?ipFamilyPolicy.orValue('') in ['PreferDualStack', 'RequireDualStack'] \\u0026\\u0026 size(oldObject.spec.?clusterIPs.orValue([])) \\u003c 2))\",\"name\":\"may-need-an-address\"}],\"name\":\"allocation.reachguard.dev\",\"rules\":[{\"apiGroups\":[\"\"],\"apiVersions\":[\"v1\"],\"operations\":[\"CREATE\",\"UPDATE\"],\"resources\":[\"services\"]}]}]}"
webhooks:
  - name: allocation.reachguard.dev
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    timeoutSeconds: 3
    sideEffects: NoneOnDryRun
    clientConfig:
      url: https://127.0.0.1:10290/mutate
    rules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
    matchConditions:
      # An update can allocate an address too: when an ExternalName changes type, or a Service becomes dual-stack.
      - name: may-need-an-address
        expression: >-
          object.spec.type != 'ExternalName' &&
          (request.operation == 'CREATE' || oldObject.spec.type == 'ExternalName' ||
          (object.spec.?ipFamilyPolicy.orValue('') in ['PreferDualStack', 'RequireDualStack'] &&
          size(oldObject.spec.?clusterIPs.orValue([])) < 2))
