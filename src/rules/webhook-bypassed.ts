import { BYPASS_TIMEOUT_SECONDS } from "../kube/bypass.ts";
import type { Webhook } from "../kube/webhooks.ts";
import { shellCommand } from "../util/text/shell.ts";
import { defineCallRule, problemsOfCalls } from "./calls.ts";

/** Reads the record that `reachguard bypass` keeps on a configuration, and each entry's values. */
export const webhookBypassed = defineCallRule({
  id: "webhook-bypassed",
  action: "warn",
  since: 1,
  rank: 125,
  subjects: ["WebhookConfiguration"],
  about: {
    finds: "A webhook on which `reachguard bypass` or `fix --ignore-webhook` is still in place, wholly or in part.",
    why: "Writes that the webhook should check or change can pass without it, and nothing else shows that.",
    passes: "A bypass that was undone, or of which an upgrade has replaced every value.",
    fix: "Once the backend works, run `reachguard bypass --undo` with the webhook's name.",
  },
  checkCalls: (calls) =>
    problemsOfCalls(calls, ({ webhook, backend }) => {
      const effects = webhook ? effectsOn(webhook) : [];
      if (effects.length === 0) return undefined;
      const since = webhook?.bypass?.since;
      return {
        proof: "proven",
        ceiling: "warn",
        message: `A bypass of ${backend.key} is still in place: ${effects.join(", and ")}.`,
        evidence: since ? [`it was made at ${since}`] : [],
        fix: `Once the backend works, undo it: \`${shellCommand`reachguard bypass ${backend.key} --undo`}\`.`,
      };
    }),
});

function effectsOn({ bypass, freedNamespace, failurePolicy, timeoutSeconds }: Webhook): string[] {
  const isShort = bypass?.timeoutSeconds !== undefined && timeoutSeconds === BYPASS_TIMEOUT_SECONDS;
  const slow = `takes over ${BYPASS_TIMEOUT_SECONDS} s`;
  const effects = freedNamespace ? [`writes in the namespace ${freedNamespace} pass unchecked`] : [];
  if (failurePolicy === "Ignore" && (isShort || bypass?.failurePolicy))
    return [`writes pass unchecked whenever a call fails${isShort ? ` or ${slow}` : ""}`, ...effects];
  return isShort
    ? [`Fail is back but the timeout is not, so writes fail whenever a call ${slow}`, ...effects]
    : effects;
}
