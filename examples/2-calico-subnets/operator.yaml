apiVersion: v1
kind: Service
metadata:
  name: checker
  namespace: default
spec:
  clusterIP: 10.96.0.91
  selector:
    app: checker
  ports:
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: checker
webhooks:
  - name: validate.shop.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: default, name: checker, port: 443}
    rules:
      - {apiGroups: [shop.example.com], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [orders]}
