apiVersion: v1
kind: ConfigMap
metadata:
  name: ovn-config
  namespace: ovn-kubernetes
data:
  net_cidr: 10.244.0.0/16/24
  svc_cidr: 10.96.0.0/16
