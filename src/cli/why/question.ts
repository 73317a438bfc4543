import { mayMatch } from "../../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import {
  type CallError,
  distinctErrors,
  type PastedText,
  readError,
  readPastedText,
} from "../../evidence/error-text.ts";
import { streamText } from "../../files/read.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { webhookConfigurations } from "../../kube/webhooks.ts";
import type { DryRunWrite } from "../../probe/calls/dry-run.ts";
import { type Answer, answerToPassedWrites } from "../../report/answers.ts";
import { answerToDenial, isDenial } from "../../report/text-answers.ts";
import type { Unknown } from "../../util/fact.ts";
import { InputError } from "../../util/input-error.ts";
import { oneLine } from "../../util/text/printable.ts";
import { whyUnlisted } from "../read-cluster.ts";
import { callersFor, whyNotFound } from "./resolve.ts";
import type { Attempt } from "./try-file.ts";

const MAX_TEXT_BYTES = 1_000_000;
const MAX_ERROR_LENGTH = 300;
const MAX_UNMATCHED = 10;

/** What `why` was asked, in the cluster's terms. */
export interface Question {
  /** The webhooks to probe. */
  readonly callers: readonly RegisteredCaller[];
  /** These are probed too, but get an answer only if they fail. */
  readonly suspects?: readonly RegisteredCaller[];
  /** The namespace whose deletion was asked about. */
  readonly terminating?: string;
  /** What can be said with no probe. */
  readonly answers: readonly Answer[];
  readonly unknown: readonly Unknown[];
  /** The failed calls in the pasted text, or in the replies to the dry runs. */
  readonly errors: readonly CallError[];
  /** Set if they are from dry runs that were made just now. */
  readonly failsNow?: boolean;
  /** The user's own write, if it is the one that reaches these webhooks. */
  readonly failingWrite?: DryRunWrite | undefined;
}

/** Reads the command line's words, or standard input for `-`. The text itself is never printed: it may hold anything. */
export async function readText(words: readonly string[]): Promise<PastedText> {
  let text = "";
  for await (const chunk of words.join() === "-" ? streamText("-") : [words.join(" ")]) {
    text += chunk;
    if (Buffer.byteLength(text) > MAX_TEXT_BYTES)
      throw new InputError("the text is larger than 1 MB; give only the lines around the error");
  }
  const pasted = readPastedText(text);
  if (pasted.mentions.length + pasted.errors.length > 0) return pasted;
  throw new InputError(
    'the text names no webhook; look for the line with "failed calling webhook". If a write only times out or is slow, try it with `why -f FILE`, or run `doctor --probe`',
  );
}

export function answersToDenials(errors: readonly CallError[]): Answer[] {
  const failed = errors.filter((error) => !isDenial(error)).map(({ names }) => names?.name);
  return errors
    .filter((error) => isDenial(error) && !(error.names && failed.includes(error.names.name)))
    .map(answerToDenial);
}

/** A request that timed out names no webhook, so all are asked about. */
export function questionOfText(cluster: ClusterView, text: PastedText): Question {
  const named = questionOfNames(cluster, text);
  const isBareTimeout = named.errors.length > 0 && named.errors.every(isTimeout);
  return isBareTimeout ? { ...named, callers: registeredCallers(cluster).filter(({ webhook }) => webhook) } : named;
}

export function isTimeout({ symptom }: CallError): boolean {
  return symptom === "request-timeout";
}

function questionOfNames(cluster: ClusterView, { mentions, errors }: PastedText): Question {
  const failures = mentions.filter(({ kind }) => kind !== "denial");
  const unmatched = failures.filter((mention) => callersFor(cluster, mention).length === 0).slice(0, MAX_UNMATCHED);
  return {
    callers: [...new Set(failures.flatMap((mention) => callersFor(cluster, mention)))],
    answers: answersToDenials(errors),
    unknown: unmatched.map((mention) => ({ subject: mention.name, reason: whyNotFound(cluster, mention) })),
    errors: errors.filter((error) => !isDenial(error)),
  };
}

/** A fail-open webhook leaves no error, so those that a write may have reached are asked about too. */
export function questionOfAttempts(cluster: ClusterView, attempts: readonly Attempt[]): Question {
  const errorsOf = ({ error = "" }: Attempt): CallError[] => readError(error);
  const timedOut = (attempt: Attempt): boolean => errorsOf(attempt).some(isTimeout);
  const errors = distinctErrors(attempts.flatMap(errorsOf));
  const named = questionOfNames(cluster, { errors, mentions: errors.flatMap(({ names }) => names ?? []) });
  const unnamed = attempts.filter((attempt) => !errorsOf(attempt).some((error) => error.names || isDenial(error)));
  const failed = attempts.filter(({ error }) => error);
  const silent = failed.length === 0 ? attempts : unnamed.filter(timedOut);
  const failOpen = registeredCallers(cluster).filter(
    ({ failClosed, webhook }) =>
      webhook && !failClosed && silent.some(({ sent }) => sent && mayMatch(webhook, sent.request)),
  );
  const unlisted = silent.length > 0 && whyUnlisted(cluster, webhookConfigurations);
  const refused = unnamed.filter((attempt) => attempt.error && !(timedOut(attempt) && failOpen.length > 0));
  const [only, second] = failed.length > 0 ? failed : attempts;
  return {
    callers: [...new Set([...named.callers, ...failOpen])],
    answers: failed.length === 0 ? [answerToPassedWrites(attempts.map(({ label }) => label))] : named.answers,
    unknown: [
      ...named.unknown,
      ...(unlisted ? [{ subject: "fail-open webhooks", reason: unlisted }] : []),
      ...refused.map(describeRefusal),
    ],
    errors: named.errors,
    failsNow: true,
    failingWrite: second ? undefined : only?.sent?.write,
  };
}

/** An error about a Secret may quote its data. */
function describeRefusal({ label, sent, error = "" }: Attempt): Unknown {
  const detail =
    sent?.request.resource === "secrets"
      ? "`kubectl apply --dry-run=server` shows it"
      : oneLine(error, MAX_ERROR_LENGTH);
  return { subject: label, reason: `the dry run of ${label} failed with an error that names no webhook: ${detail}` };
}
