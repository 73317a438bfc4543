import { setTimeout as sleep } from "node:timers/promises";
import { NAMESPACE_NAME_LABEL, type WebhookCaller } from "../../calls/matching.ts";
import { readError } from "../../evidence/error-text.ts";
import { dryRun } from "../../probe/calls/dry-run.ts";
import { Requests, type WebhookRequest } from "../../probe/calls/requests.ts";
import type { Statement } from "../../report/blocks.ts";
import { shellCommand } from "../../util/text/shell.ts";
import type { Session } from "./backend.ts";

const MAX_REQUESTS = 4;

/** Each apiserver loads a changed configuration from its own watch. */
const PROPAGATION_MS = 10_000;
const RETRY_INTERVAL_MS = 250;

/** Says whether a write that the entry selects now passes, if possible in `namespace`. Nothing is stored. */
export async function tryWrite(
  session: Session,
  { webhook }: WebhookCaller,
  { bypassed, namespace }: { readonly bypassed: readonly string[]; readonly namespace: string | undefined },
): Promise<Statement> {
  const namespaceSelector = namespace
    ? { matchLabels: { [NAMESPACE_NAME_LABEL]: namespace }, matchExpressions: [] }
    : webhook.namespaceSelector;
  let tried = 0;
  for await (const request of new Requests(session.api, session.cluster).for({ ...webhook, namespaceSelector })) {
    if (namespace && request.admission?.namespaceLabels?.[NAMESPACE_NAME_LABEL] !== namespace) continue;
    const statement = await outcomeOf(session, request, bypassed);
    if (statement) return statement;
    if (++tried === MAX_REQUESTS) break;
  }
  const text = `No dry run could show whether writes pass ${webhook.name}. Repeat the request that failed.`;
  return { status: "unknown", text };
}

/** Undefined if the write was refused for a reason of its own, such as RBAC or a made-up object that is not valid. */
async function outcomeOf(
  { api }: Session,
  { write, description }: WebhookRequest,
  bypassed: readonly string[],
): Promise<Statement | undefined> {
  const deadline = Date.now() + PROPAGATION_MS;
  for (;;) {
    const { status, message, gaveUp } = await dryRun(api, write);
    // The apiserver notices that a name is taken only after admission.
    if (status === 200 || status === 201 || (status === 409 && message.endsWith("already exists")))
      return { status: "passed", text: `Writes pass: ${description} did.` };
    const errors = readError(message);
    const name = errors.find(({ names }) => names && names.kind !== "denial")?.names?.name;
    if (name && bypassed.includes(name) && Date.now() < deadline) await sleep(RETRY_INTERVAL_MS);
    else if (name) {
      const next = shellCommand`reachguard why ${name}`;
      return { status: "failed", text: `Writes still fail: ${description} stops at ${name}. Run \`${next}\`.` };
    } else if (gaveUp || errors.some(({ symptom }) => symptom === "request-timeout"))
      return {
        status: "failed",
        text: `Writes still time out: ${description} did. Run \`reachguard doctor --probe\`.`,
      };
    else return undefined;
  }
}
