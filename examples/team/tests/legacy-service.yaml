apiVersion: v1
kind: Service
metadata:
  name: ledger
  namespace: legacy-billing
spec:
  clusterIP: 10.100.0.7
  selector:
    app: ledger
  ports:
    - {name: https, port: 443, targetPort: 8443}
