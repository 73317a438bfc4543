import { type NodePairMatrix, nodePairMatrix } from "../evidence/node-pair-results.ts";
import { type Hop, nodePathHops } from "../evidence/node-path.ts";
import { surveyOf } from "../evidence/probe-results.ts";
import type { ClusterView } from "../kube/resource.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { networkOf } from "../network/active-cni.ts";
import { allocatorOf, type Share, unroutedShareOf } from "../network/allocator.ts";
import type { Sourced } from "../network/cni/cni.ts";
import { routedOf } from "../network/routing.ts";
import { nodes } from "../network/shared-resources.ts";
import { refusesPickedAddresses } from "../policy/allocation.ts";
import type { Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import type { Fact } from "../util/fact.ts";

/** What `doctor` shows of a cluster besides its findings and its webhooks' health. */
export interface Overview {
  /** Absent unless they are mismatched, or a finding is about them. */
  readonly ranges: ServiceRanges | undefined;
  /** The paths that were probed, from the apiserver to each node's pods. */
  readonly nodePaths: readonly { readonly reachable: boolean; readonly from: string; readonly hops: readonly Hop[] }[];
  readonly unprobedNodes: number;
  readonly nodePairs: NodePairMatrix | undefined;
  /** Whether both kinds of webhook configuration were listed in full. */
  readonly webhooksKnown: boolean;
}

export interface ServiceRanges {
  readonly cni: string;
  readonly rows: readonly (Sourced & { readonly label: string })[];
  /** What share of new Services the guard would refuse. */
  readonly enforcement: string;
}

export function overviewOf(cluster: ClusterView, policy: Policy, findings: readonly Finding[]): Overview {
  const share = unroutedShareOf(cluster, policy.settings.routedServiceCIDRs);
  const rangesMatter = (share.known && share.value.fraction > 0) || findings.some(isAboutServiceRanges);
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const paths = surveyOf(cluster).nodes.toSorted((a, b) => byName(a.name, b.name));
  const probed = paths.filter(({ state }) => state !== "unknown");
  const names = new Set([...cluster.list(nodes).map(({ metadata }) => metadata), ...paths].map(({ name }) => name));
  return {
    ranges: rangesMatter ? rangesOf(cluster, policy, share) : undefined,
    nodePaths: probed.map((path) => ({
      reachable: path.state === "reachable",
      from: path.from,
      hops: nodePathHops(cluster, path),
    })),
    unprobedNodes: names.size - probed.length,
    nodePairs: nodePairMatrix(cluster),
    webhooksKnown: webhookConfigurations.every((resource) => cluster.complete(resource)),
  };
}

function isAboutServiceRanges({ rule, cause }: Finding): boolean {
  return /^service-|^range-overlap$|^kubeadm-config-drift$/.test(rule) || cause === "service-ip-unrouted";
}

function rangesOf(cluster: ClusterView, policy: Policy, share: Fact<Share>): ServiceRanges {
  const [network, allocator] = [networkOf(cluster), allocatorOf(cluster)];
  const families = allocator.known
    ? [...new Set(allocator.value.blocks.map(({ family }) => family))]
    : ["IPv4" as const];
  const routed = families.map((family) => routedOf(cluster, family, policy.settings.routedServiceCIDRs));
  const limits = routed.flatMap((fact) =>
    fact.known && fact.value !== "any" ? [{ ...fact.value, label: "routed" }] : [],
  );
  const any = routed.some((fact) => fact.known && fact.value === "any");
  const refuses = limits.some(({ binding }) => binding === "full") && refusesPickedAddresses(policy);
  return {
    cni: `${network.known ? network.value.name : "unknown"}${any ? ", which routes any ClusterIP" : ""}`,
    rows: [...(allocator.known ? [{ ...allocator.value, label: "allocated" }] : []), ...limits],
    enforcement: enforcementImpact(share, refuses),
  };
}

function enforcementImpact(share: Fact<Share>, refuses: boolean): string {
  if (!share.known) return `What share of new Services is unrouted is not known: ${share.reason}.`;
  if (!refuses || share.value.fraction === 0) return "Enforcing would refuse no new Service that names no address.";
  return `Enforcing would refuse ${share.value.words} new Services that name no address; \`allocation: auto\` avoids that.`;
}
