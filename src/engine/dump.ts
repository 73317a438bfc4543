import { isOutage } from "../health/health.ts";
import { idOf } from "../kube/metadata.ts";
import { nodes } from "../network/shared-resources.ts";
import type { Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import type { Action } from "../rules/rule.ts";
import { type ApplyJudgement, asOfSnapshot, judgeApply, type Manifest, type State } from "./apply.ts";
import { assess } from "./assess.ts";
import { combine } from "./judge.ts";
import { isJudged, SUBJECTS } from "./subjects.ts";

/** Nobody applies a Node that has a UID, so files that hold one describe a cluster. */
export function isDump(manifests: readonly Manifest[]): boolean {
  return manifests.some(({ resource, stored }) => resource === nodes && stored);
}

/** Whether a manifest that comes with a dump is still to be applied. */
export function isWrite({ resource, stored }: Manifest): boolean {
  return !stored && isJudged(resource);
}

/** No write of a CRD or an APIService reaches the guard, so `check` never denies one, not even in a dump. */
function actionInCheck({ action, object }: Finding): Action {
  return action === "deny" && ["APIService", "CustomResourceDefinition"].includes(object.kind) ? "warn" : action;
}

/** Audits the dumped cluster, which `state` holds, as `doctor` does. Then judges the manifests beside it as one apply. */
export function judgeDump(manifests: readonly Manifest[], state: State, given: Policy, now: number): ApplyJudgement {
  const { at, policy } = asOfSnapshot(state, given, now);
  const byId = new Map(manifests.map((each) => [idOf({ kind: each.resource.kind, ...each.object.metadata }), each]));
  const audited = assess({ cluster: state.cluster, policy, now: at });
  const findings = audited.findings.map((finding) => {
    // A finding on the cluster as a whole is placed at the start of the dump.
    const location = byId.get(idOf(finding.object))?.locate(finding.field ?? []) ?? manifests[0]?.locate([]);
    return { ...finding, action: actionInCheck(finding), location };
  });
  const applied = judgeApply(manifests.filter(isWrite), state, given, now);
  const checked = [nodes, ...[...SUBJECTS.keys()].filter(isJudged)].flatMap<unknown>((each) =>
    state.cluster.list(each),
  ).length;
  return {
    ...combine([{ ...audited, findings }, applied]),
    checked,
    outage: applied.outage || isOutage(audited.health),
  };
}
