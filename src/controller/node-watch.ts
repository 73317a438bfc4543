import type { Dialler } from "../probe/dial.ts";
import { nodesToSurvey, surveyNode } from "../probe/node-survey.ts";
import { directVantage, localApiserver } from "../probe/vantages.ts";
import { amendSurvey, type NodePath } from "../snapshot/evidence.ts";
import type { Snapshot } from "../snapshot/snapshot.ts";
import { eachAtMost } from "../sources/pool.ts";
import { inSlices } from "./pacing.ts";

const MOST_A_ROUND = 100;

/** Samples pods on each node in turn, by direct dials. Away from an apiserver's network those would say nothing. */
export class NodeWatch {
  readonly #snapshot: Snapshot;
  readonly #dialler: Dialler;
  #paths = new Map<string, NodePath>();
  #next = 0;

  constructor(snapshot: Snapshot, dialler: Dialler) {
    this.#snapshot = snapshot;
    this.#dialler = dialler;
  }

  async round(term: AbortSignal): Promise<void> {
    const all = localApiserver(this.#snapshot) ? await inSlices(nodesToSurvey(this.#snapshot)) : [];
    const dark = all.filter((name) => this.#paths.get(name)?.state === "dark").slice(0, MOST_A_ROUND);
    if (this.#next >= all.length) this.#next = 0;
    const batch = new Set([...dark, ...all.slice(this.#next, this.#next + MOST_A_ROUND)]);
    this.#next += MOST_A_ROUND;
    const vantage = directVantage(this.#snapshot, this.#dialler);
    await eachAtMost(8, [...batch], async (name) => {
      if (!term.aborted) this.#paths.set(name, await surveyNode(this.#snapshot, name, [vantage]));
    });
    const paths = all.flatMap((name) => this.#paths.get(name) ?? []);
    this.#paths = new Map(paths.map((path) => [path.name, path]));
    if (!term.aborted) amendSurvey(this.#snapshot, { nodes: paths });
  }
}
