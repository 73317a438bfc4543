import type { CallError } from "../evidence/error-text.ts";
import type { Symptom } from "../evidence/symptoms.ts";
import { timestampOf } from "../kube/metadata.ts";
import { formatDuration, listed } from "../util/text/phrases.ts";
import { shellCommand } from "../util/text/shell.ts";
import type { Answer } from "./answers.ts";
import type { Step } from "./blocks.ts";
import { readingOf } from "./error-readings.ts";
import { answerToError, headlineOf, isDenial } from "./text-answers.ts";

// What `why` says to a user who may not read webhook configurations, and so can neither probe nor fix the webhook.

/** What that user's own namespace shows. */
export interface OwnNamespace {
  readonly namespace: string;
  readonly now: number;
  /** Of plain objects. One may fail with no webhook's error, as when the user may not create its kind. */
  readonly dryRuns: readonly {
    readonly kind: string;
    readonly passed: boolean;
    readonly errors: readonly CallError[];
  }[];
  /** `FailedCreate` Events. Undefined if they could not be read. */
  readonly events:
    | readonly { readonly object: string; readonly time: number; readonly errors: readonly CallError[] }[]
    | undefined;
}

interface Seen extends OwnNamespace {
  /** Whether the error is the reply to a dry run of the user's own manifest, made just now. */
  readonly failsNow: boolean;
}

/** The server may have seen the object, so the object may be what it fails on. */
const AFTER_SENDING: readonly Symptom[] = [
  ...(["http-error", "invalid-review", "closed", "interrupted"] as const),
  ...(["silent", "late", "cancelled", "request-timeout", "unknown"] as const),
];

const MAX_KINDS = 6;

export function answerInOwnNamespace(pasted: CallError, seen: Seen): Answer {
  if (pasted.candidates.length === 0) return answerToError(pasted);
  const isSame = (other: CallError): boolean =>
    !isDenial(other) && other.candidates.length > 0 && other.names?.name === pasted.names?.name;
  const failing = seen.dryRuns.filter(({ errors }) => errors.some(isSame));
  // What fails now says more than what failed when the text was written.
  const error = (!seen.failsNow && failing[0]?.errors.find(isSame)) || pasted;
  const plain =
    failing.length > 0
      ? `a plain ${listed(
          failing.map(({ kind }) => kind),
          MAX_KINDS,
        )}`
      : undefined;
  const writes = plain ?? (seen.failsNow ? "the manifest" : undefined);
  const proof = writes && `A dry run of ${writes} in namespace ${seen.namespace} failed at ${timestampOf(seen.now)}.`;
  const blocked = describeEvents(seen, isSame);
  const headline = headlineOf(error);
  return {
    verdict: proof
      ? { status: "failed", text: `Writes fail now. ${headline}` }
      : { status: "unknown", text: `Cannot tell whether it fails still. ${headline}` },
    notes: [blameFor(error, plain !== undefined), proof ?? describePassed(seen), ...blocked, ...readingOf(error).notes],
    steps: [...(proof ? [] : [TRY_OWN_WRITE]), messageToOwner(error, [headline, proof ?? [], blocked].flat())],
    wayOut: [],
  };
}

const TRY_OWN_WRITE: Step = {
  label: "To find out",
  text: "Repeat your write as a dry run:",
  command: "kubectl apply --dry-run=server -f FILE 2>&1 | reachguard why -",
};

function blameFor({ symptom }: CallError, plainObjectFails: boolean): string {
  if (plainObjectFails) return "Your manifest is not at fault: an object with next to nothing in it fails too.";
  return AFTER_SENDING.includes(symptom)
    ? "Your manifest was not refused: the webhook gave no verdict. It may still be this object that the webhook fails on."
    : "Your manifest is not at fault: the call failed before anything looked at it.";
}

function describePassed({ dryRuns, namespace }: Seen): string {
  const passed = dryRuns.filter((each) => each.passed).map(({ kind }) => kind);
  return passed.length > 0
    ? `A dry run of a plain ${listed(passed, MAX_KINDS)} in namespace ${namespace} passes, but the webhook may select none of them.`
    : `No dry run could be made in namespace ${namespace}. Name your own namespace with -n.`;
}

function describeEvents({ events, namespace, now }: Seen, isSame: (error: CallError) => boolean): string[] {
  if (!events) return [`The Events in namespace ${namespace} could not be read.`];
  const naming = events.filter(({ errors }) => errors.some(isSame)).sort((a, b) => b.time - a.time);
  const [last] = naming;
  if (!last) return [];
  const objects = listed([...new Set(naming.map(({ object }) => object))]);
  return [`It kept ${objects} from creating pods, last ${formatDuration(Math.max(0, now - last.time))} ago.`];
}

function messageToOwner({ names, candidates, clues: { service } }: CallError, facts: readonly string[]): Step {
  const causes =
    candidates.length === 1
      ? `The cause is ${candidates[0]}.`
      : `The likeliest causes are ${listed(candidates.slice(0, 3))}.`;
  const target =
    names?.kind === "webhook" || names?.kind === "service"
      ? names.name
      : service && `${service.namespace}/${service.name}`;
  const command = target ? shellCommand`reachguard why ${target}` : "reachguard doctor --probe";
  return {
    label: "Send this",
    text: `To ${service ? `the owner of Service ${service.namespace}/${service.name}, or ` : ""}your cluster's admin:`,
    command: [
      ...facts,
      causes,
      `With a cluster admin's permissions, this gives the fix and a way out: ${command}`,
    ].join("\n"),
  };
}
