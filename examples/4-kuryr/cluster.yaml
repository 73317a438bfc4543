apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kuryr-config
  namespace: kube-system
data:
  kuryr.conf: |
    [neutron_defaults]
    service_subnet = 3f0c9d52-7b1e-4c6a-9a55-0d2e8f6b4a10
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
      podSubnet: 10.1.0.0/16
      serviceSubnet: 10.2.0.0/17
---
# No cluster holds this object. It is Neutron's answer, as `reachguard snapshot` saves it under policy.yaml.
apiVersion: reachguard.dev/v1alpha1
kind: NeutronSubnet
metadata:
  name: 3f0c9d52-7b1e-4c6a-9a55-0d2e8f6b4a10
cidr: 10.2.0.0/16
gateway_ip: 10.2.255.254
allocation_pools:
  - {start: 10.2.128.1, end: 10.2.255.253}
