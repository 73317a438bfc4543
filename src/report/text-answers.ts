import { CAUSES } from "../evidence/causes.ts";
import type { CallError } from "../evidence/error-text.ts";
import { RULES } from "../rules/index.ts";
import { listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Answer } from "./answers.ts";
import type { Step } from "./blocks.ts";
import { checkFor } from "./cause-checks.ts";
import { fixFor, readingOf } from "./error-readings.ts";

// What `why` says of an error from its text alone. Only what was parsed out of the text is printed.

const MAX_SHOWN_CAUSES = 3;

/** "webhook checker.example.com". */
function subjectOf({ names }: CallError): string {
  if (!names) return "a webhook or an aggregated API";
  const nouns = { conversion: "the conversion webhook of", api: "the aggregated API", service: "Service" };
  return `${nouns[names.kind as keyof typeof nouns] ?? "webhook"} ${names.name}`;
}

export function headlineOf(error: CallError): string {
  const subject =
    error.symptom === "request-timeout" ? "The request timed out" : `The call to ${subjectOf(error)} failed`;
  return `${subject}: ${readingOf(error).happened}.`;
}

export function isDenial({ symptom }: CallError): boolean {
  return symptom === "denied" || symptom === "guard-denial";
}

/** The text cannot show whether the call fails still, so the verdict is never more than `unknown`. */
export function answerToError(error: CallError): Answer {
  const { candidates, names, symptom } = error;
  if (symptom === "no-dry-run") return answerToRefusedDryRun(error);
  const unnamed =
    names || symptom === "request-timeout"
      ? []
      : ["The text names no webhook. This holds only if the error is the apiserver's."];
  return {
    verdict: { status: "unknown", text: headlineOf(error) },
    notes: [...unnamed, ...readingOf(error).notes, describeCandidates(error)],
    steps: candidates.length === 1 ? stepsToFix(error) : stepsToTellApart(error),
    wayOut: [],
  };
}

function describeCandidates({ candidates }: CallError): string {
  if (candidates.length === 1) return `The text settles the cause: ${candidates[0]}.`;
  const rest = candidates.slice(MAX_SHOWN_CAUSES).filter((cause) => cause !== "unknown");
  return `The text leaves several causes. These are the likeliest${rest.length > 0 ? `, before ${listed(rest, 4)}` : ""}:`;
}

function stepsToFix(error: CallError): Step[] {
  return error.candidates.flatMap((cause) => [
    { label: "Check", ...checkFor(cause, error) },
    { label: "Fix", text: fixFor(cause, error) },
  ]);
}

function stepsToTellApart(error: CallError): Step[] {
  return error.candidates
    .slice(0, MAX_SHOWN_CAUSES)
    .map((cause, index) => ({ label: `${index + 1}. ${cause}`, ...checkFor(cause, error) }));
}

function answerToRefusedDryRun(error: CallError): Answer {
  return {
    verdict: {
      status: "unknown",
      text: `No call failed: ${subjectOf(error)} declares side effects, so the apiserver refuses dry runs that it selects.`,
    },
    notes: ["Writes that are no dry run do call it. Its owner can set sideEffects to None or NoneOnDryRun."],
    wayOut: [],
  };
}

/** For a webhook that refused a request. That it answered shows that it could be called. */
export function answerToDenial(error: CallError): Answer {
  if (!error.names) return answerToGuardDenial(error);
  const { name } = error.names;
  return {
    verdict: { status: "passed", text: `This is no outage: webhook ${name} was called, and it denied the request.` },
    notes: [
      'Its reason follows "denied the request" in the error. Change the object, or ask whoever owns that policy.',
      `To test the webhook as it is now, run \`${shellCommand`reachguard why ${name}`}\`.`,
    ],
    wayOut: [],
  };
}

function answerToGuardDenial({ clues: { rule: id, cause } }: CallError): Answer {
  const rule = RULES.find((each) => each.id === id);
  const exact = 'The denial has the exact change after "Fix:".';
  const fix = cause ? CAUSES[cause].fix : rule?.about.fix;
  return {
    verdict: {
      status: "passed",
      text: `This is no failed call: kube-reachguard refused the write${rule ? `, by its rule ${rule.id}` : ""}.`,
    },
    notes: [...(rule ? [rule.about.why] : []), ...(cause ? [`The cause is ${cause}. ${CAUSES[cause].meaning}`] : [])],
    steps: [
      { label: "Fix", text: fix ? `${fix} ${exact}` : exact },
      {
        label: "Evidence",
        text: "See all that the guard knows of this write:",
        command: "reachguard check --live FILE",
      },
      {
        label: "If it is wrong",
        text: "Exempt the object in the guard's policy. This says what the rule lets pass:",
        command: `reachguard explain ${rule?.id ?? ""}`.trim(),
      },
    ],
    wayOut: [],
  };
}
