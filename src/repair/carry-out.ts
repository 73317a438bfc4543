import { setTimeout as sleep } from "node:timers/promises";
import type { BypassRecord } from "../kube/bypass.ts";
import { timestampOf } from "../kube/metadata.ts";
import { messageOf } from "../util/text/printable.ts";
import { editEntries, explainGateRefusal, isGateRefusal } from "./bypass.ts";
import { type Edit, failOpen, restoreValues } from "./bypass-edits.ts";
import type { Move, Plan, WebhookChange } from "./plan.ts";
import { NotMovable } from "./preflight.ts";
import { MoveError, moveService, type Run } from "./recreate.ts";
import { keyOfSaved } from "./saved-service.ts";

/** How long the apiservers take to load a changed webhook configuration. */
const PROPAGATION_MS = 1000;

/** What became of one step. */
export interface Outcome {
  readonly isDone: boolean;
  readonly line: string;
}

interface Step {
  readonly subject: string;
  /** Returns what has happened, or nothing if it only checked an earlier run's work. */
  run(): Promise<string | undefined>;
}

function editFor({ failurePolicy, webhook, isRecorded }: WebhookChange, now: number): Edit {
  if (failurePolicy === "Ignore") return failOpen(timestampOf(now));
  if (isRecorded) return restoreValues;
  return ({ entry, record }, configuration) =>
    restoreValues({ entry, record: { ...record, webhook, failurePolicy } as BypassRecord }, configuration);
}

function webhookStep({ api }: Run, change: WebhookChange): Step {
  return {
    subject: `Webhook ${change.webhook}`,
    async run() {
      await editEntries(api, { ...change, webhooks: [change.webhook] }, editFor(change, api.now())).catch((error) => {
        throw isGateRefusal(error) ? new MoveError(explainGateRefusal(error)) : error;
      });
      await sleep(PROPAGATION_MS);
      return change.failurePolicy === "Ignore" ? "is bypassed" : "is no longer bypassed";
    },
  };
}

function moveStep(run: Run, move: Move): Step {
  return {
    subject: `Service ${keyOfSaved(move.saved)}`,
    async run() {
      const service = await moveService(run, move);
      return service && `is at ${service.spec.clusterIPs.join(", ")}`;
    },
  };
}

/**
 * Makes the plan's changes one at a time, and returns whether all were made. It passes over a Service that could not be
 * created again, and stops at any other failure. `stop` ends it between two steps, never in the middle of a Service.
 */
export async function carryOut(
  run: Run,
  { webhooks, moves }: Plan,
  stop: AbortSignal,
  report: (outcome: Outcome) => void,
): Promise<boolean> {
  // A dead webhook may refuse the moves, so it is passed over for as long as they last.
  const stepsTo = (wanted: string): Step[] =>
    webhooks.filter(({ failurePolicy }) => failurePolicy === wanted).map((change) => webhookStep(run, change));

  let isComplete = true;
  for (const step of [...stepsTo("Ignore"), ...moves.map((move) => moveStep(run, move)), ...stepsTo("Fail")]) {
    try {
      if (stop.aborted) throw new MoveError("It was not begun, because the run was interrupted.");
      const done = await step.run();
      if (done) report({ isDone: true, line: `${step.subject} ${done}` });
    } catch (error) {
      const isExplained = error instanceof MoveError || error instanceof NotMovable;
      report({ isDone: false, line: `${step.subject}: ${isExplained ? "" : "The step failed: "}${messageOf(error)}` });
      if (!(error instanceof NotMovable)) return false;
      isComplete = false;
    }
  }
  return isComplete;
}
