import { saveAndDeleteCommand } from "../calls/leftovers.ts";
import { isMutating } from "../calls/matching.ts";
import type { RegisteredCaller } from "../calls/registered-callers.ts";
import type { CallerHealth } from "../health/health.ts";
import { BYPASS_TIMEOUT_SECONDS } from "../kube/bypass.ts";
import { groupBy } from "../util/group-by.ts";
import { listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Section, Step } from "./blocks.ts";
import { stepsWithFlags } from "./commands.ts";

// How to let requests through before the fault is fixed.

export const OF_API_SERVICE =
  "An APIService has no bypass. Deleting it makes discovery and the deletion of namespaces work again. Its own API is then gone, and a namespace that is deleted meanwhile leaves that API's objects behind.";

export const OF_CONVERSION =
  "A conversion webhook has no bypass. Requests for the version in which objects are stored still work. Keep the CRD, and do not set its strategy to None: that can corrupt objects.";

/** With these, a fail-open webhook holds up each write until its timeout. */
const HANGS = /^(handler-timeout|tls-stall|pod-network|port-filtered|network-policy|service-(route|ip-unrouted)|mtu)$/;

function holdsUpRequests({ caller: { failClosed, webhook }, impact, faults: [fault] }: CallerHealth): boolean {
  if (!fault || failClosed) return fault !== undefined;
  const isShort = webhook?.timeoutSeconds === BYPASS_TIMEOUT_SECONDS;
  return !isShort && (impact === "blocking" || (impact === "skipped" && HANGS.test(fault.cause)));
}

/** For callers of one backend. Those that are not all webhook entries must be of one object. */
export function wayOutFor(health: readonly CallerHealth[], kubectlFlags: readonly string[]): Step[] {
  const callers = health.filter(holdsUpRequests).map(({ caller }) => caller);
  return stepsWithFlags(stepsFor(callers), kubectlFlags);
}

function stepsFor(callers: readonly RegisteredCaller[]): Step[] {
  const [first] = callers;
  if (!first) return [];
  const { owner, backend, webhook } = first;
  const label = "Way out";
  if (owner.kind === "APIService")
    return [{ label, text: `${OF_API_SERVICE} To save and delete it:`, command: saveAndDeleteCommand(owner) }];
  if (!webhook) {
    const text = `${OF_CONVERSION} This changes nothing, but counts the objects and says how to save them:`;
    return [{ label, text, command: shellCommand`reachguard bypass ${owner.name}` }];
  }
  const command = shellCommand`reachguard bypass ${backend.key}`;
  const unchecked = listed([...new Set(callers.map(({ blocks }) => blocks))]);
  const effect = callers.some(isMutating) ? "unchecked and unchanged" : "unchecked";
  return [
    { label, text: "Until it is fixed, let writes past every webhook on this backend. This asks first:", command },
    { label: "Meanwhile", text: `While the call fails, ${unchecked} passes ${effect}.` },
    { label: "Undo", text: "Once it works again:", command: `${command} --undo` },
  ];
}

/** For `doctor`. They follow from health, so a webhook whose rule is off has one too. */
export function wayOutSections(health: readonly CallerHealth[], kubectlFlags: readonly string[]): Section[] {
  const nameOf = ({ caller: { webhook, backend, owner } }: CallerHealth): string =>
    webhook ? `the webhooks on ${backend.key}` : `${owner.kind} ${owner.name}`;
  const blocking = health.filter(({ impact }) => impact === "blocking");
  return groupBy(blocking, nameOf).flatMap((alike) => {
    const steps = wayOutFor(alike, kubectlFlags);
    const heading = { text: `To get past ${nameOf(alike[0])}` };
    return steps.length > 0 ? { heading, blocks: [{ kind: "steps", steps }] } : [];
  });
}
