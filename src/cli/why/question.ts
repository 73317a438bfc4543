import { mayMatch } from "../../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../../calls/registered-callers.ts";
import { type Mention, mentionsIn, readError } from "../../evidence/error-text.ts";
import type { Symptom } from "../../evidence/symptoms.ts";
import { streamText } from "../../files/read.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { webhookConfigurations } from "../../kube/webhooks.ts";
import type { DryRunWrite } from "../../probe/calls/dry-run.ts";
import { type Answer, answerToDenial, answerToPassedWrites } from "../../report/answers.ts";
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
  /** What can be said with no probe. */
  readonly answers: readonly Answer[];
  readonly unknown: readonly Unknown[];
  /** The user's own write, if it is the one that reaches these webhooks. */
  readonly failingWrite?: DryRunWrite | undefined;
}

/** What the command line's words name, or standard input for `-`. The text itself is never printed: it may hold anything. */
export async function readMentions(words: readonly string[]): Promise<Mention[]> {
  let text = "";
  for await (const chunk of words.join() === "-" ? streamText("-") : [words.join(" ")]) {
    text += chunk;
    if (Buffer.byteLength(text) > MAX_TEXT_BYTES)
      throw new InputError("the text is larger than 1 MB; give only the lines around the error");
  }
  const mentions = mentionsIn(text);
  if (mentions.length > 0) return mentions;
  if (shows(text, "gate-denial"))
    throw new InputError(
      "this is no failed call, but kube-reachguard's own denial; its message gives the cause and the fix",
    );
  throw new InputError(
    'the text names no webhook; look for the line with "failed calling webhook". If a write only times out or is slow, try it with `why -f FILE`, or run `doctor --probe`',
  );
}

function shows(text: string, symptom: Symptom): boolean {
  return readError(text).some((error) => error.symptom === symptom);
}

export function answersToDenials(mentions: readonly Mention[]): Answer[] {
  const failed = mentions.filter(({ kind }) => kind === "webhook").map(({ name }) => name);
  const names = mentions.filter(({ kind }) => kind === "denial").map(({ name }) => name);
  return [...new Set(names)].filter((name) => !failed.includes(name)).map(answerToDenial);
}

export function questionOfMentions(cluster: ClusterView, mentions: readonly Mention[]): Question {
  const failures = mentions.filter(({ kind }) => kind !== "denial");
  const unmatched = failures.filter((mention) => callersFor(cluster, mention).length === 0).slice(0, MAX_UNMATCHED);
  return {
    callers: [...new Set(failures.flatMap((mention) => callersFor(cluster, mention)))],
    answers: answersToDenials(mentions),
    unknown: unmatched.map((mention) => ({ subject: mention.name, reason: whyNotFound(cluster, mention) })),
  };
}

/** A fail-open webhook leaves no error, so those that a write may have reached are asked about too. */
export function questionOfAttempts(cluster: ClusterView, attempts: readonly Attempt[]): Question {
  const mentionsOf = ({ error = "" }: Attempt): Mention[] => mentionsIn(error).filter(({ kind }) => kind !== "name");
  const timedOut = ({ error = "" }: Attempt): boolean => shows(error, "request-timeout");
  const named = questionOfMentions(cluster, attempts.flatMap(mentionsOf));
  const unnamed = attempts.filter((attempt) => mentionsOf(attempt).length === 0);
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
