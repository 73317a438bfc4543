import type { Change } from "../../kube/cache/as-if-written.ts";
import { compare, type Worsening } from "../compare.ts";
import type { BackendFacts } from "../facts.ts";
import { withFaults } from "../health.ts";
import { type Simulation, simulate } from "../simulate.ts";
import type { World } from "../world.ts";
import { type Loss, lossesOf } from "./recovery.ts";

/** A caller that a change cuts off, and whether it comes back. */
export interface Outage extends Worsening, Loss {}

export interface Foresight {
  /** The cluster at the worst moment, before any pod is replaced. */
  readonly after: Simulation;
  readonly outages: readonly Outage[];
}

/**
 * What these changes do to webhooks, conversions and APIServices. A scale is a workload with other replicas, an
 * eviction a removed pod, and `drainOf` gives a drain's changes.
 */
export function foresee(
  before: World,
  changes: readonly Change[],
  couldNotCheck: BackendFacts["couldNotCheck"],
  { isRestart = false } = {},
): Foresight {
  const after = simulate(before, changes);
  const worsenings = compare(before, after, couldNotCheck);
  if (worsenings.length === 0) return { after, outages: [] };
  const losses = lossesOf(worsenings, { before, after, isRestart });
  const outages = worsenings.map((worsening): Outage => {
    const loss = losses.get(worsening.caller) as Loss;
    // Pods that are not Ready yet may be so later, but until then calls fail.
    const to =
      loss.stopped.length > 0 ? withFaults(worsening.to, [{ ...worsening.fault, failing: "all" }]) : worsening.to;
    return { ...worsening, ...loss, to };
  });
  return { after, outages };
}
