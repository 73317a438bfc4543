import { interceptedWrite } from "../../calls/interception.ts";
import { mayMatch, NAMESPACE_NAME_LABEL } from "../../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { readRefusal } from "../../evidence/call-failure.ts";
import type { ClusterView } from "../../kube/resource.ts";
import type { Answer } from "../../report/answers.ts";
import { capitalised } from "../../util/text/phrases.ts";
import { oneLine } from "../../util/text/printable.ts";
import { type Question, questionOfAttempts } from "./question.ts";
import type { Attempt } from "./try-file.ts";

const MAX_REASON_LENGTH = 300;

/** The question that dry runs raise, some of which may stand for what a workload's controller would create. */
export function questionOfWrites(cluster: ClusterView, attempts: readonly Attempt[]): Question {
  const question = questionOfAttempts(cluster, attempts);
  const byControllers = attempts.filter(({ isByController }) => isByController);
  return {
    ...question,
    answers: [...byControllers.flatMap(answerToRefusal), ...question.answers],
    suspects: [...new Set(byControllers.flatMap((attempt) => untriedBy(attempt, cluster)))],
  };
}

/** The user has not seen this error: the controller gets it. */
function answerToRefusal({ label, error = "" }: Attempt): Answer[] {
  const refusal = readRefusal(error);
  if (!refusal || refusal.failure.symptom === "no-dry-run") return [];
  const { entry, failure } = refusal;
  const lead = `${capitalised(label)} cannot be created`;
  const verdict: Answer["verdict"] =
    failure.symptom === "denied"
      ? {
          status: "warning",
          text: `${lead}: webhook ${entry} denies it: ${oneLine(failure.error ?? "", MAX_REASON_LENGTH)}`,
        }
      : { status: "failed", text: `${lead}: the call to webhook ${entry} fails.` };
  return [{ verdict, notes: [], wayOut: [] }];
}

/** The fail-closed webhooks that the dry run may not have reached, and those that a pod meets only once it exists. */
function untriedBy({ sent, error }: Attempt, cluster: ClusterView): RegisteredCaller[] {
  if (!sent) return [];
  const { resource, labels, namespaceLabels } = sent.request;
  const group = { namespace: namespaceLabels?.[NAMESPACE_NAME_LABEL] ?? "", labels };
  return registeredCallers(cluster).filter(({ webhook, failClosed }) => {
    if (!webhook || !failClosed) return false;
    if (mayMatch(webhook, sent.request)) return error !== undefined;
    return resource === "pods" && interceptedWrite(webhook, group, cluster) !== undefined;
  });
}
