import { keyOf } from "../../kube/metadata.ts";
import { allocatorOf, shareOf } from "../../network/allocator.ts";
import { offerFor } from "../../network/free-addresses.ts";
import { formatAddress } from "../../util/net/address.ts";
import type { Context, Problem } from "../rule.ts";
import type { Write } from "../write.ts";
import { familiesOf, realAddresses, takesAddress, unassignedFamilies } from "./assignment.ts";
import { widening } from "./safe-fixes.ts";
import { checkedLimit, noteUnknowns } from "./unknowns.ts";
import { compared, ofFamily, sentence } from "./wording.ts";

/** A real write shows the address that was chosen. A dry run or a file can only give the share that would be unrouted. */
export function unassignedAddress(write: Write<"Service">, context: Context): Problem[] {
  const { cluster, settings } = context;
  if (write.via === "apply" || write.via === "audit" || write.operation === "DELETE" || !takesAddress(write.object))
    return [];
  const allocator = allocatorOf(cluster);
  if (!allocator.known) return realAddresses(write, cluster).length > 0 ? [] : noteUnknowns(context);
  return unassignedFamilies(write, cluster, allocator.value).flatMap((family) => {
    const routed = checkedLimit(family, context);
    const allocated = ofFamily(allocator.value, family);
    if (routed?.binding !== "full" || routed.ranges.covers(allocated.ranges)) return [];
    const offer = offerFor(cluster, keyOf(write.object), family, settings.routedServiceCIDRs);
    const fate = context.fateOfUnaddressed();
    if (offer && fate === "steered") return [];
    const share = shareOf(allocated.ranges.subtract(routed.ranges).size, allocated.ranges.size).words;
    const field = familiesOf(write, allocator.value)[0] === family ? "spec.clusterIP" : "the second of spec.clusterIPs";
    const rangeFix = sentence(
      widening(cluster, routed, allocator.value.ranges) ??
        `have the apiserver allocate only from within ${routed.ranges}`,
    );
    return {
      proof: "proven",
      ceiling: "warn",
      message: `This Service names no ${family} address, and ${share} such Services will ${fate === "refused" ? "be refused" : "get an unrouted one"}: the apiserver picks from ${allocated.ranges}, but ${routed.router} routes only ${routed.ranges}.`,
      ...compared({ allocated, routed }),
      fix: offer ? `Set ${field}: ${formatAddress(offer)} (free), or turn on \`allocation: routed\`.` : rangeFix,
      lastingFix: offer && rangeFix,
      field: ["spec"],
    };
  });
}
