import type { Pod } from "../kube/pods.ts";
import type { ClusterView } from "../kube/resource.ts";
import { callSourceOf } from "./egress.ts";

/** The agents that carry the apiserver's calls to Services, Ready or not. None if it uses no tunnel. */
export function tunnelAgentsOf(cluster: ClusterView): readonly Pod[] {
  const source = callSourceOf(cluster);
  return source.known && source.value.kind === "agents" ? source.value.pods : [];
}
