// `npm run demo`: the built guard on a real, throw-away cluster. Every answer shown is the apiserver's own.
import { eventually, startCluster, unmet } from "../cluster/index.ts";
import { pod } from "../e2e/backends.ts";
import { startGuard } from "../e2e/guard.ts";
import { IP_POOLS, MISMATCHED, namespace } from "../manifests.ts";
import { closedPort } from "./closed-port.ts";
import { BACKEND, filteredTunnel } from "./filtered-tunnel.ts";
import { heading } from "./stage.ts";
import { OLD_SERVICE, unroutedRange } from "./unrouted-range.ts";

const noNodes = unmet(["nodes"]);
console.log(
  `Starting etcd, kube-apiserver${noNodes ? "" : ", three nodes"} and the guard. The first run downloads Kubernetes.`,
);
const cluster = await startCluster({ nodes: !noNodes, routedCIDR: "10.96.0.0/16" });
try {
  const pods = noNodes ? [] : [IP_POOLS, pod(BACKEND, { node: "w2" }), pod("bystander")];
  await cluster.apply([...MISMATCHED, namespace("kubevirt"), OLD_SERVICE, ...pods]);
  const guard = await startGuard(cluster);
  await eventually(async () => (await guard.condition())?.status === "True");
  await unroutedRange(cluster, !noNodes);
  if (noNodes) {
    heading("Skipped: a firewall that drops the tunnel to a node");
    console.log(`That part needs real pods: ${noNodes}`);
    await closedPort(cluster);
  } else await filteredTunnel(cluster);
} finally {
  await cluster.stop();
}
