apiVersion: v2
name: kube-reachguard
description: Refuses ClusterIPs that the CNI does not route, and webhooks that the apiserver cannot reach
type: application
version: 0.3.0
appVersion: 0.3.0
# The first with ValidatingAdmissionPolicy, which the gate and the limits on the guard's account need.
# "-0" admits a vendor's suffix, as in v1.30.2-eks-1.
kubeVersion: ">=1.30.0-0"
keywords: [admission-webhook, cni, kubeadm, ovn-kubernetes]
