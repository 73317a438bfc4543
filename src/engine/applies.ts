import { keyOf } from "../kube/metadata.ts";
import { reachabilities } from "../kube/reachability.ts";
import { isCniWorkload } from "../network/cni-settings.ts";
import type { Finding } from "../policy/decide.ts";
import type { Policy } from "../policy/policy.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { type ApplyJudgement, judgeApply, type Manifest, type State } from "./apply.ts";
import { combine } from "./judge.ts";
import { isJudged } from "./subjects.ts";

export interface Apply {
  /** "the overlay overlays/prod". Plain files have none. */
  readonly name?: string;
  readonly manifests: readonly Manifest[];
}

/** Judges each apply by itself, against the same cluster. A fault that several share is reported once. */
export function judgeApplies(applies: readonly Apply[], state: State, policy: Policy, now: number): ApplyJudgement {
  const judgements = applies.map(({ manifests }) => judgeAndUndo(manifests, state, policy, now));
  const all = judgements.flatMap(({ findings }, index) => {
    const seen = new Map<string, number>();
    return findings.map((finding) => {
      // Alike findings of one apply are about different objects, as from a template's loop.
      const fault = faultOf(finding);
      seen.set(fault, (seen.get(fault) ?? 0) + 1);
      return { finding, key: `${fault} ${seen.get(fault)}`, name: applies[index]?.name };
    });
  });
  const findings = groupBy(all, ({ key }) => key).map((alike) => {
    const [{ finding, name }] = alike;
    const where = `in ${listed(
      alike.flatMap((each) => each.name ?? []),
      8,
    )}`;
    return name ? { ...finding, evidence: [...finding.evidence, where] } : finding;
  });
  const distinct = [...new Set(applies.flatMap(({ manifests }) => manifests))];
  return {
    ...combine(judgements),
    findings,
    checked: distinct.filter(({ resource, object }) => isJudged(resource) || isCniWorkload(resource, object)).length,
    outage: judgements.some(({ outage }) => outage),
  };
}

/** Overlays rename what they share, so a fault is known by its source line, and by its addresses and ports. */
function faultOf({ rule, action, cause, location, message, evidence }: Finding): string {
  return JSON.stringify([
    rule,
    action,
    cause,
    location,
    [message, ...evidence].join(" ").match(/(?<![\w-])\d[\d.:/]*/g),
  ]);
}

function judgeAndUndo(manifests: readonly Manifest[], state: State, policy: Policy, now: number): ApplyJudgement {
  const { cluster } = state;
  // Judging may also note a repair in the Reachability object.
  const written = [
    ...manifests,
    ...cluster.list(reachabilities).map((object) => ({ resource: reachabilities, object })),
  ];
  const before = written.map(({ resource, object }) => ({
    resource,
    key: keyOf(object),
    old: cluster.get(resource, keyOf(object)),
  }));
  const judgement = judgeApply(manifests, state, policy, now);
  for (const { resource, key, old } of before) {
    if (old) cluster.put(resource, old);
    else cluster.remove(resource, key);
  }
  return judgement;
}
