import { type NodePairCell, type NodePairMatrix, nodePairMatrix } from "../evidence/node-pair-results.ts";
import { nodePathHops } from "../evidence/node-path.ts";
import { surveyOf } from "../evidence/probe-results.ts";
import type { PathFigure } from "../health/fault.ts";
import { type CallerHealth, pathOf } from "../health/health.ts";
import type { ClusterView } from "../kube/resource.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { networkOf } from "../network/active-cni.ts";
import { allocatorOf, type Share, unroutedShareOf } from "../network/allocator.ts";
import { routedOf } from "../network/routing.ts";
import { nodes } from "../network/shared-resources.ts";
import { refusesPickedAddresses } from "../policy/allocation.ts";
import type { Policy } from "../policy/policy.ts";
import type { Figure } from "../rules/rule.ts";
import type { Fact } from "../util/fact.ts";
import { groupBy } from "../util/group-by.ts";
import { counted, listed } from "../util/text/phrases.ts";
import type { Statement, Status } from "./blocks.ts";
import { outageOf } from "./outage.ts";

export type RangesFigure = Extract<Figure, { kind: "ranges" }>;

/** The cluster at a glance, for any format to draw. */
export interface Overview {
  /** Whether writes fail now. */
  readonly outage: readonly Statement[];
  readonly cni: string;
  readonly ranges: RangesFigure;
  /** What share of new Services the guard would refuse. */
  readonly enforcement: string;
  readonly nodes: readonly NodeRow[];
  readonly mesh: NodePairMatrix | undefined;
  readonly webhooks: readonly WebhookRow[];
  /** Whether both kinds of webhook configuration were listed in full. */
  readonly webhooksKnown: boolean;
}

export interface NodeRow {
  readonly name: string;
  readonly status: Status;
  /** From the apiserver to the node's pods, if that was probed. */
  readonly path?: PathFigure;
}

export interface WebhookRow {
  /** "cert-manager-webhook → cert-manager/webhook:443". */
  readonly title: string;
  readonly status: Status;
  /** The cause of a failure, or else what was tested. */
  readonly note: string;
  readonly path: PathFigure | undefined;
}

export const NODE_PAIRS_CAPTION = "Whether the node of each row reaches the pods on the node of each column.";
export const STATUS_OF_CELL: Readonly<Record<NodePairCell, Status>> = {
  passed: "passed",
  failed: "failed",
  untested: "unknown",
};
export const NO_WEBHOOKS = { known: "None is registered.", unknown: "None can be seen." } as const;

const MAX_HEALTHY_NODES = 12;

export function overviewOf(cluster: ClusterView, policy: Policy, calls: readonly CallerHealth[]): Overview {
  const webhooksKnown = webhookConfigurations.every((resource) => cluster.complete(resource));
  return {
    outage: outageOf(calls, webhooksKnown),
    ...rangesOf(cluster, policy),
    nodes: nodeRows(cluster),
    mesh: nodePairMatrix(cluster),
    webhooks: webhookRows(calls),
    webhooksKnown,
  };
}

function rangesOf(cluster: ClusterView, policy: Policy): Pick<Overview, "cni" | "ranges" | "enforcement"> {
  const declared = policy.settings.routedServiceCIDRs;
  const [network, allocator] = [networkOf(cluster), allocatorOf(cluster)];
  const families = allocator.known
    ? [...new Set(allocator.value.blocks.map(({ family }) => family))]
    : ["IPv4" as const];
  const routed = families.map((family) => routedOf(cluster, family, declared));
  const limits = routed.flatMap((fact) =>
    fact.known && fact.value !== "any" ? [{ ...fact.value, label: "routed" }] : [],
  );
  const rows = [...(allocator.known ? [{ ...allocator.value, label: "allocated" }] : []), ...limits];
  const any = routed.some((fact) => fact.known && fact.value === "any");
  const refuses = limits.some(({ binding }) => binding === "full") && refusesPickedAddresses(policy);
  return {
    cni: `CNI: ${network.known ? network.value.name : "unknown"}${any ? ", which routes any ClusterIP" : ""}`,
    ranges: { kind: "ranges", rows },
    enforcement: enforcementImpact(unroutedShareOf(cluster, declared), refuses),
  };
}

function enforcementImpact(share: Fact<Share>, refuses: boolean): string {
  if (!share.known) return `What share of new Services is unrouted is not known: ${share.reason}.`;
  if (!refuses || share.value.fraction === 0) return "Enforcing would refuse no new Service that names no address.";
  return `Enforcing would refuse ${share.value.words} new Services that name no address; \`allocation: auto\` avoids that.`;
}

function nodeRows(cluster: ClusterView): NodeRow[] {
  const paths = new Map(surveyOf(cluster).nodes.map((path) => [path.name, path]));
  const names = new Set([...cluster.list(nodes).map(({ metadata }) => metadata.name), ...paths.keys()]);
  return [...names].sort(new Intl.Collator("en", { numeric: true }).compare).map((name) => {
    const path = paths.get(name);
    if (!path || path.state === "unknown") return { name, status: "unknown" };
    const status = path.state === "reachable" ? "passed" : "failed";
    return { name, status, path: { kind: "path", from: path.from, hops: nodePathHops(cluster, path) } };
  });
}

/** The paths worth drawing, which are all that fail and a few that work, and sentences that count the other nodes. */
export function nodeDigestOf(
  rows: readonly NodeRow[],
  maxHealthy = MAX_HEALTHY_NODES,
): { paths: PathFigure[]; notes: string[] } {
  const hidden = new Set(rows.filter(({ status }) => status === "passed").slice(maxHealthy));
  const unprobed = rows.filter(({ path }) => !path).length;
  return {
    paths: rows.filter((row) => !hidden.has(row)).flatMap(({ path }) => path ?? []),
    notes: [
      ...(hidden.size > 0 ? [`The pods on ${counted(hidden.size, "more node")} answer.`] : []),
      ...(unprobed > 0 ? [`${counted(unprobed, "node")} not probed, or with no pod to sample.`] : []),
      ...(rows.length === 0 ? ["None can be seen."] : []),
    ],
  };
}

function describeStatus({
  state,
  impact,
  faults: [fault],
  callResult,
}: CallerHealth): Pick<WebhookRow, "status" | "note"> {
  const cause = fault?.cause ?? "unknown";
  if (impact === "blocking") return { status: "failed", note: cause };
  if (impact === "skipped") return { status: "warning", note: `${cause} (skipped, as it fails open)` };
  if (fault && state !== "suspected") return { status: "warning", note: `${cause} (not called yet)` };
  if (state === "suspected") return { status: "warning", note: `${cause} (suspected)` };
  if (state === "up") return { status: "passed", note: "a real call passed" };
  if (state === "unknown") return { status: "unknown", note: "not probed" };
  return { status: "passed", note: `only the path was tested${callResult ? ` (${callResult.message})` : ""}` };
}

/** Entries of one configuration that share a backend share a row, unless they fare differently. */
function webhookRows(calls: readonly CallerHealth[]): WebhookRow[] {
  const uses = groupBy(calls, ({ caller: { owner, backend } }) => `${owner.kind} ${owner.name} ${backend.key}`);
  return uses.flatMap((use) =>
    groupBy(use, (call) => describeStatus(call).note).map((alike) => {
      const [first] = alike;
      const names =
        alike.length < use.length ? ` (${listed(alike.map(({ caller }) => caller.webhook?.name ?? ""))})` : "";
      const title = `${first.caller.owner.name}${names} → ${first.caller.backend.key}`;
      return { title, ...describeStatus(first), path: pathOf(first) };
    }),
  );
}
