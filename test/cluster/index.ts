// A real Kubernetes cluster for tests, the demo and the benchmark: see docs/testing.md.
// Only the files in vitest/ import vitest, and none of them is exported here.
export type { ApiOptions, ApiResponse } from "./client/api.ts";
export type { Cluster } from "./cluster.ts";
export { eventually } from "./eventually.ts";
export { type Need, unmet } from "./needs.ts";
export type { Undo } from "./network/faults.ts";
export { freePort } from "./network/free-port.ts";
export { HOSTS, type Host, type NodeName, POD_CIDR, TUNNEL_PORT } from "./network/hosts.ts";
export { NODE_IMAGE, PAUSE_IMAGE, packImage } from "./nodes/images.ts";
export { nodeRootfs } from "./nodes/rootfs.ts";
export type { ClusterOptions } from "./options.ts";
export { condaProgram } from "./programs/conda.ts";
export { VERSIONS } from "./programs/versions.ts";
export type { Child, Result } from "./sandbox/child.ts";
export { installPrograms, startCluster } from "./start.ts";
