import { definePlatform, hasLabel } from "./platform.ts";

/** MicroK8s keeps its arguments in files on each machine, so no object shows a change to them. */
export const microk8s = definePlatform({
  reads: {},
  discover: ({ nodes }) =>
    hasLabel(nodes, "microk8s.io/cluster")
      ? {
          name: "MicroK8s",
          connectsTo: "ClusterIP",
          startsKubeProxy: true,
          settingNames: {
            services: "--service-cluster-ip-range in /var/snap/microk8s/current/args/kube-apiserver",
            pods: "--cluster-cidr in /var/snap/microk8s/current/args/kube-proxy",
          },
        }
      : undefined,
});
