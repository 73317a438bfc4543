# An edit that puts kubeadm's default range back.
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
      podSubnet: 10.1.0.0/16
      serviceSubnet: 10.96.0.0/12
