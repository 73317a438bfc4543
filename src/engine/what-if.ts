import { registeredCallers } from "../calls/registered-callers.ts";
import { callKey } from "../evidence/call-results.ts";
import { type CallerHealth, healthOf } from "../health/health.ts";
import { type Doubt, doubtsAbout } from "../health/what-if/doubts.ts";
import { type Action, type Forecast, forecastAction } from "../health/what-if/forecast.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Unknown } from "../util/fact.ts";
import { type ClusterInfo, type FoundCluster, groupByReason } from "./cluster-report.ts";

/** What an action would do to a cluster. No policy changes it. */
export interface WhatIf extends Forecast {
  readonly action: Action;
  readonly before: ClusterView;
  readonly cluster: ClusterInfo;
  /** Of each caller that is left, at its worst moment. */
  readonly health: readonly CallerHealth[];
  /** The callers that make requests fail as it is, and still would. */
  readonly failingAlready: readonly CallerHealth[];
  readonly unknown: readonly Unknown[];
  /** Something that is not known could hide an outage. */
  readonly undecided: boolean;
}

export function whatIf(action: Action, { cluster, policy, info }: FoundCluster): WhatIf {
  const world = { cluster, settings: policy.settings, now: info.time };
  const doubts: Doubt[] = [];
  const forecast = forecastAction(action, world, (each) => doubts.push(each));
  doubts.push(...doubtsAbout(action, forecast, cluster));
  // A restart that may not be stuck is no outage.
  const outages = forecast.outages.filter(({ step, isDoubtful }) => step !== "restart" || !isDoubtful);
  const worst = new Map(outages.map(({ caller, to }) => [callKey(caller), to]));
  const health = registeredCallers(forecast.after).map((each) => worst.get(callKey(each)) ?? healthOf(each, world));
  return {
    ...forecast,
    outages,
    action,
    before: cluster,
    cluster: info,
    health,
    failingAlready: health.filter(({ caller, impact }) => impact === "blocking" && !worst.has(callKey(caller))),
    unknown: groupByReason(doubts),
    undecided: doubts.some(({ hidesOutage }) => hidesOutage),
  };
}
