import { namedBackends } from "../gate/roster.ts";
import type { Settings } from "../rules/rule.ts";
import { amendSurvey, type NodePath, verdicts } from "../snapshot/evidence.ts";
import type { Unknown } from "../snapshot/fact.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { eachAtMost, finish } from "../sources/pool.ts";
import { counted } from "../text/phrases.ts";
import { investigate, type Vantages } from "./investigate.ts";
import { nodesToSurvey, surveyNode } from "./node-survey.ts";
import { sweep } from "./sweep.ts";
import { type Target, targetOf } from "./target.ts";

export interface Examination {
  readonly settings: Settings;
  /** Either or both. The apiservers' word counts where they can give it. */
  readonly apiservers?: Vantages | undefined;
  readonly host?: Vantages | undefined;
  readonly now: () => number;
  readonly onProgress: (done: number, total: number) => void;
}

const AT_ONCE = 32;

/** Each sampled pod leaves a client in the apiserver for good. Direct dials cost nothing, and take every node. */
const MOST_NODES_BY_CANARY = 32;

/** Probes every backend in use and a pod on each node, once, and puts the evidence into the snapshot. */
export async function examine(snapshot: Snapshot, examination: Examination): Promise<Unknown[]> {
  const { settings, apiservers, host, onProgress } = examination;
  const targets = namedBackends(snapshot, settings).flatMap((backend) => targetOf(snapshot, backend, settings) ?? []);
  const candidates = finish(nodesToSurvey(snapshot));
  const sampled = host ? candidates : candidates.slice(0, MOST_NODES_BY_CANARY);
  const paths: NodePath[] = [];
  let done = 0;
  const tick = (): void => onProgress(++done, targets.length + sampled.length);
  await Promise.all([
    eachAtMost(AT_ONCE, targets, (target) => examineBackend(snapshot, target, examination).then(tick)),
    eachAtMost(AT_ONCE / 2, [...sampled.entries()], async ([index, name]) => {
      const byCanary =
        apiservers && index < MOST_NODES_BY_CANARY ? await surveyNode(snapshot, name, apiservers) : undefined;
      const path =
        host && (byCanary?.state ?? "unknown") === "unknown" ? await surveyNode(snapshot, name, host) : byCanary;
      if (path) paths.push(path);
      tick();
    }),
  ]);
  amendSurvey(snapshot, { trouble: undefined, nodes: paths.sort((a, b) => a.name.localeCompare(b.name)) });
  const skipped = candidates.length - sampled.length;
  const reason = `only ${MOST_NODES_BY_CANARY} are sampled through the apiserver; --from-host on its host takes all`;
  return skipped > 0 ? [{ subject: `the pods on ${counted(skipped, "more node")}`, reason }] : [];
}

async function examineBackend(
  snapshot: Snapshot,
  target: Target,
  { apiservers, host, now }: Examination,
): Promise<void> {
  const vantages = [apiservers, host].filter((set) => set !== undefined);
  const [found, swept] = await Promise.all([
    investigate(snapshot, target, { vantages, eachEndpoint: true }),
    host && sweep(target, host[0].dial),
  ]);
  // What a running guard has published knows for how long, and stands where this probe could not be made.
  const published = snapshot.get(verdicts, target.backend.key);
  if (found.state === "unknown" && published) return;
  const same = published?.fingerprint === found.fingerprint && published.cause === found.cause;
  snapshot.put(verdicts, {
    ...found,
    since: same ? published.since : now(),
    served: swept?.served ?? published?.served,
  });
}
