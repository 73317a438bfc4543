import { setTimeout as sleep } from "node:timers/promises";
import type { WebhookCaller } from "../../calls/matching.ts";
import { healthOf, isFailing, isWorking } from "../../health/health.ts";
import { editEntries, explainGateRefusal, isGateRefusal } from "../../repair/bypass.ts";
import { checkNamespaceAgain, undoAll } from "../../repair/bypass-edits.ts";
import type { Statement } from "../../report/blocks.ts";
import { messageOf } from "../../util/text/printable.ts";
import { type Consent, isConfirmed, print, requireTerminal } from "../confirm.ts";
import { probedHealthOf, type Session } from "./backend.ts";
import { type Change, changesOf, pendingOf, show, statementsOf } from "./changes.ts";

/** The guard probes a failing backend again within this time. */
const GATE_PATIENCE_MS = 150_000;
const GATE_RETRY_MS = 1000;

export async function undoBypass(
  session: Session,
  entries: readonly WebhookCaller[],
  options: Consent & { readonly ownNamespace?: true },
): Promise<number> {
  const changes = changesOf(entries, () => (options.ownNamespace ? checkNamespaceAgain : undoAll));
  const pending = await pendingOf(session, changes);
  if (pending.length > 0) {
    const items = pending.flatMap((each) => each.items);
    show({ heading: { text: "Undo the bypass" }, blocks: [{ kind: "list", items }] }, ...warnIfDown(session, entries));
    requireTerminal(options);
    if (!(await isConfirmed(session.api, options))) return 1;
  }
  const failures: Statement[] = [];
  for (const change of changes) {
    await undo(session, change).catch((error) => {
      const why = isGateRefusal(error) ? explainGateRefusal(error) : `It could not be changed: ${messageOf(error)}`;
      failures.push({ status: "failed", text: `${change.kind} ${change.configuration}: ${why}` });
    });
  }
  const text = pending.length > 0 ? "The bypass is undone." : "No bypass is in place, so nothing was changed.";
  show(statementsOf(session, failures.length > 0 ? failures : [{ status: "passed", text }]));
  return failures.length > 0 ? 1 : 0;
}

function warnIfDown(session: Session, entries: readonly WebhookCaller[]) {
  const { cluster, settings, api } = session;
  const warnings = entries
    .map((entry) => healthOf(entry, { cluster, settings, now: api.now() }))
    .filter(isFailing)
    .map(({ faults }): Statement => ({ status: "warning", text: `Writes may fail again. ${faults[0]?.message}` }));
  return warnings.length > 0 ? [statementsOf(session, warnings)] : [];
}

/** The gate's verdict lags behind a repair. If the backend works, waits for the guard to see that too. */
async function undo(session: Session, change: Change): Promise<void> {
  const attempt = (): Promise<Error | undefined> =>
    editEntries(session.api, change, change.edit).then(
      () => undefined,
      (error) => (isGateRefusal(error) ? error : Promise.reject(error)),
    );
  let refusal = await attempt();
  if (refusal && (await probedHealthOf(session, change.callers)).some(isWorking)) {
    print("The backend works, but the guard has not seen that yet. Waiting for its next probe.");
    const deadline = Date.now() + GATE_PATIENCE_MS;
    while (refusal && Date.now() < deadline) refusal = await sleep(GATE_RETRY_MS).then(attempt);
  }
  if (refusal) throw refusal;
}
