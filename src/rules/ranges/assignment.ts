import type { Settings } from "../../health/world.ts";
import { DELETION_TTL_MS, deletedServices, PREVIOUS_CLUSTER_IP } from "../../kube/deleted-services.ts";
import { keyOf } from "../../kube/metadata.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { clusterIPsOf, isHeadless, type Service, services } from "../../kube/services.ts";
import { type Allocator, allocatorOf } from "../../network/allocator.ts";
import { isRecreated, tenantNodeOf } from "../../network/vcluster.ts";
import { type Address, FAMILIES, type Family, formatAddress } from "../../util/net/address.ts";
import type { Write } from "../write.ts";

/** The apiserver takes no range with fewer addresses, so an unknown range's base is a multiple of this. */
const SMALLEST_RANGE = 8n;

/** On a dry run the apiserver allocates nothing, and fills in the range's base address instead. */
function isPlaceholder(cluster: ClusterView, { family, value }: Address): boolean {
  const allocator = allocatorOf(cluster);
  const isKnown = allocator.known && allocator.value.ranges.contains({ family, value });
  if (!isKnown) return value % SMALLEST_RANGE === 0n;
  if (allocator.value.blocks.some((block) => block.family === family && block.first === value)) return true;
  // kubeadm-config may be out of date, but the `kubernetes` Service always has the address after the base.
  const own = cluster.get(services, "default/kubernetes");
  return own !== undefined && clusterIPsOf(own).some((first) => first.value === value + 1n);
}

/** The addresses that the Service really has or asks for, primary first. */
export function realAddresses({ object, via }: Write<"Service">, cluster: ClusterView): Address[] {
  const addresses = clusterIPsOf(object);
  return via === "dry-run" ? addresses.filter((address) => !isPlaceholder(cluster, address)) : addresses;
}

/** No cluster works without these Services, and their addresses are fixed by the range. */
export function isEssential(service: Service): boolean {
  return ["default/kubernetes", "kube-system/kube-dns"].includes(keyOf(service));
}

/** A denial would break the cluster, silently lose a vcluster tenant's Service, or leave a tenant's Node with no status. */
export function mustBeCreated({ object, operation }: Write<"Service">): boolean {
  return operation !== "AUDIT" && (isEssential(object) || isRecreated(object) || tenantNodeOf(object) !== undefined);
}

/**
 * Whether the write creates a Service whose name was in use a moment ago, as `kubectl replace --force` does, or restores
 * one with the address that it had. A denial would complete its loss.
 */
export function isReturning(write: Write<"Service">, address: Address, cluster: ClusterView): boolean {
  const { operation, via, object, at } = write;
  if (operation !== "CREATE") return false;
  if (object.metadata.annotations[PREVIOUS_CLUSTER_IP]?.split(/\s*,\s*/).includes(formatAddress(address))) return true;
  if (via === "file") return false;
  const deleted = cluster.get(deletedServices, keyOf(object));
  if (deleted && at - deleted.deletedAt <= DELETION_TTL_MS) return true;
  // Either the watch has yet to deliver the deletion, or storage will answer AlreadyExists, which controllers expect.
  return cluster.get(services, keyOf(object)) !== undefined;
}

/** Whether the apiserver picked the address. Under `allocation: apiserver` that is no excuse. */
export function isExcusedPick({ picked }: Write<"Service">, address: Address, { allocation }: Settings): boolean {
  return allocation !== "apiserver" && picked?.includes(formatAddress(address)) === true;
}

export function takesAddress(service: Service): boolean {
  return service.spec.type !== "ExternalName" && !isHeadless(service);
}

/** The families in which the apiserver will give the Service an address, primary first, as it defaults them. */
export function familiesOf({ object, old }: Write<"Service">, allocator: Allocator): Family[] {
  const kept = old && takesAddress(old) ? old : undefined;
  const named = (object.spec.ipFamilies.length > 0 ? object : (kept ?? object)).spec.ipFamilies;
  const addresses = [object, kept ?? object].flatMap(clusterIPsOf);
  const asked = [
    ...named.flatMap((name) => FAMILIES.filter((family) => family === name)),
    ...addresses.map(({ family }) => family),
  ];
  const families = [...new Set([...asked, allocator.primary, ...allocator.ranges.families])];
  const policy = object.spec.ipFamilyPolicy ?? kept?.spec.ipFamilyPolicy ?? "SingleStack";
  return policy === "SingleStack" ? families.slice(0, 1) : families;
}

/** The families for which this write leaves the choice of address to the apiserver. */
export function unassignedFamilies(write: Write<"Service">, cluster: ClusterView, allocator: Allocator): Family[] {
  const { object, old } = write;
  if (!takesAddress(object) || (old && isHeadless(old))) return [];
  const held = [...realAddresses(write, cluster), ...(old ? clusterIPsOf(old) : [])];
  return familiesOf(write, allocator).filter((family) => !held.some((address) => address.family === family));
}
