// Every platform. Add a line here to register one.
export { aks } from "./aks.ts";
export { clusterApi } from "./cluster-api.ts";
export { eks } from "./eks.ts";
export { gardener } from "./gardener.ts";
export { gke } from "./gke.ts";
export { k0s } from "./k0s.ts";
export { k3s } from "./k3s.ts";
export { kops } from "./kops.ts";
export { kubespray } from "./kubespray.ts";
export { microk8s } from "./microk8s.ts";
export { openShift } from "./openshift.ts";
export { rke2 } from "./rke2.ts";
export { talos } from "./talos.ts";
