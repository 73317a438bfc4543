apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
networking: # serviceSubnet is left at its default
  podSubnet: 10.244.0.0/16
