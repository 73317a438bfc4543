import type { Policy } from "../policy/policy.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { readText } from "../sources/files.ts";
import { addRoutes } from "../sources/routes.ts";

/** Adds what no apiserver knows: a host's routes if a file of them is named, and Neutron's subnets if the policy asks. */
export async function addOutsideFacts(cluster: Snapshot, policy: Policy, routes: string | undefined): Promise<void> {
  if (routes !== undefined) {
    const { text, file } = await readText(routes);
    addRoutes(cluster, text, file);
  }
  if (policy.settings.resolveKuryr) await (await import("../sources/neutron.ts")).resolveKuryr(cluster);
}
