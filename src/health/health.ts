import type { Call, CallingWrite } from "../rules/calls.ts";
import type { Context } from "../rules/rule.ts";
import { apiServiceAvailable } from "./checks/caller-faults.ts";
import { kubeletPortFree } from "./checks/platform-faults.ts";
import { probed } from "./checks/probed.ts";
import { withRealCall } from "./checks/real-call.ts";
import { addressRouted, endpointsReady, portExists, serviceExists } from "./checks/service-checks.ts";
import { suspected, withSuspicions } from "./checks/suspicions.ts";
import { type BackendFacts, type BackendStatus, backendFactsOf, type Check } from "./facts.ts";
import { predicted, provisional, whileRepairing } from "./prediction/predicted.ts";

/** The first check that gives a status settles it. What objects prove comes before what probes found. */
const CHECKS: readonly Check[] = [
  provisional,
  serviceExists,
  portExists,
  addressRouted,
  kubeletPortFree,
  predicted(suspected),
  endpointsReady,
  apiServiceAvailable,
  probed,
];

export function backendStatusOf(call: Call, write: CallingWrite, context: Context): BackendStatus {
  const facts = backendFactsOf(call, write, context);
  return whileRepairing(facts, withRealCall(facts, statusFromChecks(facts)));
}

function statusFromChecks(facts: BackendFacts): BackendStatus {
  for (const check of CHECKS) {
    const status = check(facts);
    if (status) return withSuspicions(status, facts);
  }
  return suspected(facts);
}
