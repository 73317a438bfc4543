# The address that the apiserver happened to choose. It works from every pod.
apiVersion: v1
kind: Service
metadata:
  name: virt-api
  namespace: kubevirt
spec:
  clusterIP: 10.108.245.218
  selector:
    app: virt-api
  ports:
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: virt-api-validator
webhooks:
  - name: validate.kubevirt.io
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: kubevirt, name: virt-api, port: 443}
    rules:
      - {apiGroups: [kubevirt.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [virtualmachines]}
