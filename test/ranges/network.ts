import { expect } from "vitest";
import { save } from "../../src/engine/snapshot.ts";
import { networkOf } from "../../src/network/active-cni.ts";
import { clusterOf, savedAndRestored } from "./world.ts";

function describe(cluster) {
  const network = networkOf(cluster);
  if (!network.known) return network.reason;
  const { name, services, pods, podsUnknown, reserved, encapsulation, agents } = network.value;
  const sourced = ({ ranges, source }) => `${ranges} (${source})`;
  const limit = { none: () => "any", unknown: () => `unknown: ${services.reason}` }[services.binding];
  return {
    name,
    services: limit?.() ?? `${services.binding} ${sourced(services)}`,
    pods: pods ? sourced(pods) : podsUnknown && `unknown: ${podsUnknown}`,
    reserved: reserved.map(sourced),
    tunnel: encapsulation && `${encapsulation.name}, ${encapsulation.carrier}`,
    agents: agents.map(({ namespace, name }) => `${namespace}/${name}`),
  };
}

/** What is discovered, in words. A saved snapshot must discover the same, and hold no "s3cr3t". */
export function summary(...objects: unknown[]) {
  const cluster = clusterOf(objects);
  expect(describe(savedAndRestored(cluster))).toEqual(describe(cluster));
  expect(save(cluster, 0) + JSON.stringify(describe(cluster))).not.toContain("s3cr3t");
  return describe(cluster);
}
