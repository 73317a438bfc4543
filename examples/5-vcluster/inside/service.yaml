apiVersion: v1
kind: Service
metadata:
  name: cert-manager
  namespace: cert-manager
spec:
  clusterIP: 10.108.3.5
  selector:
    app: cert-manager
  ports:
    - {name: https, port: 443, targetPort: 8443}
