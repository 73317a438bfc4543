apiVersion: v1
kind: Service
metadata:
  name: checkout
  namespace: shop
spec:
  clusterIP: 10.2.0.80
  selector:
    app: checkout
  ports:
    - {name: https, port: 443, targetPort: 8443}
