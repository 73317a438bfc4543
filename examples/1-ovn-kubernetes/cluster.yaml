# kubeadm allocates from a /12, and OVN-Kubernetes routes a /16.
apiVersion: v1
kind: Namespace
metadata:
  name: ovn-kubernetes
---
apiVersion: v1
kind: Namespace
metadata:
  name: kubevirt
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: ovn-config
  namespace: ovn-kubernetes
data:
  net_cidr: 10.244.0.0/16/24
  svc_cidr: 10.96.0.0/16
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeadm-config
  namespace: kube-system
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
    kubernetesVersion: v1.34.3
    networking:
      podSubnet: 10.244.0.0/16
      serviceSubnet: 10.96.0.0/12
