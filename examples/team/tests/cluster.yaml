apiVersion: v1
kind: Namespace
metadata:
  name: legacy-billing
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata:
  name: kubernetes
  namespace: default
spec:
  clusterIP: 10.96.0.1
  ports:
    - {name: https, port: 443}
