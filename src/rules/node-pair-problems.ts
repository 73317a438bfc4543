import { NODE_PAIRS, type NodePairPath, nodePairResults } from "../evidence/node-pair-results.ts";
import { nodeLabel } from "../evidence/node-path.ts";
import type { ClusterView } from "../kube/resource.ts";
import { describeEncapsulation } from "../network/encapsulation.ts";
import type { Problem } from "./rule.ts";

/** One problem for each pair of nodes between which `doctor --probe --mesh` saw pod traffic fail, in either direction. */
export function nodePairProblems(cluster: ClusterView): Problem[] {
  const { nodes = [], paths = [] } = cluster.get(nodePairResults, NODE_PAIRS) ?? {};
  const pairs = nodes.flatMap((first, index) => nodes.slice(index + 1).map((second) => [first, second]));
  return pairs.flatMap((pair) => {
    const between = paths.filter(({ from, to }) => pair.includes(from) && pair.includes(to));
    const failed = between.find(({ error }) => error);
    return failed ? [problemOf(cluster, failed, between)] : [];
  });
}

function problemOf(cluster: ClusterView, { from, to }: NodePairPath, bothWays: readonly NodePairPath[]): Problem {
  const tunnel = describeEncapsulation(cluster, { name: from }, to);
  const [source, target] = [nodeLabel(cluster, from), nodeLabel(cluster, to)];
  const direction =
    bothWays.filter(({ error }) => error).length > 1
      ? `between ${source} and ${target}`
      : `from ${source} to ${target}`;
  return {
    proof: "proven",
    cause: "pod-network",
    object: { kind: "Node", name: to },
    message: `Pod traffic ${direction} does not get through.`,
    evidence: [...bothWays.map(describePath), ...tunnel.evidence],
    fix: tunnel.fix,
  };
}

function describePath({ from, to, podIP, error, nodeAnswers }: NodePairPath): string {
  if (!error) return `${from} reaches pod ${podIP} on ${to}`;
  return nodeAnswers
    ? `${from} reaches ${to}'s own address, but not its pod ${podIP} (${error})`
    : `${from} reaches neither ${to}'s kubelet nor its pod ${podIP} (${error})`;
}
