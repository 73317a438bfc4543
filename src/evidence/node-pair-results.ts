import { clusterScoped } from "../kube/metadata.ts";
import { API_VERSION } from "../kube/names.ts";
import { type ClusterView, defineResource } from "../kube/resource.ts";
import { fields, flag, list, text, textOrEmpty, texts } from "../util/decode.ts";

export const NODE_PAIRS = "mesh";

const readNodePairResult = fields({
  metadata: fields(clusterScoped),
  nodes: texts,
  /** How the nodes were sampled, if not all were tested. */
  note: text,
  /** Each direction that gave a result. */
  paths: list(
    fields({
      from: textOrEmpty,
      to: textOrEmpty,
      podIP: textOrEmpty,
      /** Why the pod did not answer, in the kubelet's words. Absent if it did. */
      error: text,
      /** Whether the node's own address answered. */
      nodeAnswers: flag,
    }),
  ),
});
export type NodePairResult = ReturnType<typeof readNodePairResult>;
export type NodePairPath = NodePairResult["paths"][number];

/** One object: what `doctor --probe --mesh` found of pod traffic between nodes. It is never saved. */
export const nodePairResults = defineResource({
  apiVersion: API_VERSION,
  kind: "NodePairResult",
  plural: "nodepairresults",
  external: true,
  read: readNodePairResult,
});

export type NodePairCell = "passed" | "failed" | "untested";

export interface NodePairMatrix {
  readonly nodes: readonly string[];
  /** `cells[from][to]`, in the order of `nodes`. */
  readonly cells: readonly (readonly NodePairCell[])[];
  readonly note?: string | undefined;
}

/** Undefined unless a mesh test ran. */
export function nodePairMatrix(cluster: ClusterView): NodePairMatrix | undefined {
  const result = cluster.get(nodePairResults, NODE_PAIRS);
  if (!result) return undefined;
  const { nodes, note, paths } = result;
  const cell = (from: string, to: string): NodePairCell => {
    const path = paths.find((each) => each.from === from && each.to === to);
    if (!path) return "untested";
    return path.error ? "failed" : "passed";
  };
  return { nodes, note, cells: nodes.map((from) => nodes.map((to) => cell(from, to))) };
}
