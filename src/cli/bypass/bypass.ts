import { setTimeout as sleep } from "node:timers/promises";
import pMap from "p-map";
import { isMutating, isWebhookCaller, type WebhookCaller } from "../../calls/matching.ts";
import { blockerOfOwnPods, freeOwnNamespaceCommand } from "../../calls/own-pods.ts";
import { BYPASS_TIMEOUT_SECONDS } from "../../kube/bypass.ts";
import { timestampOf } from "../../kube/metadata.ts";
import { editEntries } from "../../repair/bypass.ts";
import { type Edit, failOpen, freeNamespace } from "../../repair/bypass-edits.ts";
import { managersOf } from "../../repair/bypass-owners.ts";
import type { Section, Statement, Step } from "../../report/blocks.ts";
import { withFlags } from "../../report/commands.ts";
import { groupBy } from "../../util/group-by.ts";
import { InputError } from "../../util/input-error.ts";
import { listed } from "../../util/text/phrases.ts";
import { messageOf } from "../../util/text/printable.ts";
import { shellCommand } from "../../util/text/shell.ts";
import { type Consent, isConfirmed, requireTerminal } from "../confirm.ts";
import { callersAround, entriesToBypass, type Session } from "./backend.ts";
import { type Change, changesOf, type Pending, pendingOf, show, statementsOf } from "./changes.ts";
import { noBypassSection } from "./no-bypass.ts";
import { readTarget, type TargetOptions } from "./target.ts";
import { tryWrite } from "./try-writes.ts";
import { undoBypass } from "./undo.ts";

export interface BypassOptions extends TargetOptions, Consent {
  readonly ownNamespace?: true;
  readonly undo?: true;
}

/** An operator that watches its configuration has put its own values back by then. */
const OPERATOR_REACTION_MS = 2000;
const MAX_CONCURRENT_DRY_RUNS = 8;

export async function bypass(words: readonly string[], options: BypassOptions): Promise<number> {
  const { session, callers } = await readTarget(words, options);
  const named = callers.filter(isWebhookCaller);
  if (options.undo) return undoBypass(session, callersAround(session, named).filter(isWebhookCaller), options);
  const others = callersAround(session, callers).filter((each) => !each.webhook && each.failClosed);
  const unhelped = callers.filter(({ webhook }) => !webhook);
  if (named.length === 0) {
    show(...(await Promise.all(unhelped.map((caller) => noBypassSection(session, caller)))));
    return 1;
  }
  const entries = await entriesToBypass(session, named);
  const changes = changesOf(entries, (entry) => editFor(entry, session, options));
  const pending = await pendingOf(session, changes);
  if (pending.length > 0) {
    show(planSection(session, entries, pending, options));
    requireTerminal(options);
    if (!(await isConfirmed(session.api, options))) return 1;
  }
  const statements = await carryOut(session, changes, options);
  const left = others.map(({ owner, blocks }): Statement => {
    const next = shellCommand`reachguard bypass ${owner.name}`;
    return { status: "warning", text: `This backend is also needed for ${blocks}, which has no bypass: \`${next}\`.` };
  });
  const undoSteps = backendsOf(entries).map(({ key }) => {
    const command = withFlags(shellCommand`reachguard bypass ${key} --undo`, session.kubectlFlags);
    return { label: "Undo", text: "Once it works again:", command };
  });
  show(statementsOf(session, [...statements, ...left]), { blocks: [{ kind: "steps", steps: undoSteps }] });
  return statements.some(({ status }) => status === "failed") ? 1 : 0;
}

function backendsOf(entries: readonly WebhookCaller[]): WebhookCaller["backend"][] {
  return groupBy(entries, ({ backend }) => backend.key).map(([{ backend }]) => backend);
}

function editFor({ backend }: WebhookCaller, { api }: Session, { ownNamespace }: BypassOptions): Edit {
  if (!ownNamespace) return failOpen(timestampOf(api.now()));
  if (!backend.service)
    throw new InputError(`${backend.key} is a URL, which has no namespace; leave out --own-namespace`);
  return freeNamespace(backend.service.namespace);
}

/** What goes unchecked comes first. */
function planSection(
  { cluster, kubectlFlags }: Session,
  entries: readonly WebhookCaller[],
  pending: readonly Pending[],
  { ownNamespace }: BypassOptions,
): Section {
  const backends = backendsOf(entries);
  const when = ownNamespace
    ? `In the namespace ${listed([...new Set(backends.flatMap(({ service }) => service?.namespace ?? []))])}, even while the webhook works`
    : `Whenever a call fails or takes over ${BYPASS_TIMEOUT_SECONDS} s`;
  const unchecked = entries.map((each) => `${each.blocks} passes unchecked${isMutating(each) ? " and unchanged" : ""}`);
  const smaller = backends
    .filter((backend) => !ownNamespace && blockerOfOwnPods(backend, cluster))
    .map((backend): Step => {
      const command = withFlags(freeOwnNamespaceCommand(backend.key), kubectlFlags);
      return {
        label: "Smaller step",
        text: "It blocks its own pods. If that is why it is down, free only those:",
        command,
      };
    });
  return {
    heading: { text: `Bypass the webhooks on ${listed(backends.map(({ key }) => key))}` },
    blocks: [
      { kind: "paragraph", text: `${when}:` },
      { kind: "list", items: [...new Set(unchecked)].map((text) => ({ text })) },
      { kind: "steps", steps: smaller },
      { kind: "paragraph", text: "These entries change. Each configuration records it, so that anyone can undo it:" },
      { kind: "list", items: pending.flatMap(({ items }) => items) },
    ],
  };
}

/** Changes that seem to be made already are made too: an earlier run may have been killed between its two writes. */
async function carryOut(session: Session, changes: readonly Change[], options: BypassOptions): Promise<Statement[]> {
  const failures: Statement[] = [];
  const made: Change[] = [];
  for (const change of changes) {
    const failure = `${change.kind} ${change.configuration} could not be changed`;
    await editEntries(session.api, change, change.edit).then(
      () => made.push(change),
      (error) => failures.push({ status: "failed", text: `${failure}: ${messageOf(error)}` }),
    );
  }
  const entries = made.flatMap(({ callers }) => callers);
  const bypassed = entries.map(({ webhook }) => webhook.name);
  const tryEntry = (entry: WebhookCaller): Promise<Statement> =>
    tryWrite(session, entry, { bypassed, namespace: options.ownNamespace && entry.backend.service?.namespace });
  const [tried] = await Promise.all([
    pMap(entries, tryEntry, { concurrency: MAX_CONCURRENT_DRY_RUNS }),
    sleep(OPERATOR_REACTION_MS),
  ]);
  failures.push(...(await pendingOf(session, made)).map(describeReversal));
  return failures.length > 0 ? failures : tried;
}

function describeReversal({ change: { kind, configuration, webhooks }, stored }: Pending): Statement {
  const managers = webhooks
    .flatMap((name) => managersOf(stored.metadata.managedFields, name, "failurePolicy"))
    .flatMap(({ manager }) => manager ?? []);
  const who = managers.length > 0 ? `The field manager ${listed([...new Set(managers)])}` : "Something";
  const text = `${who} has put the old values back in ${kind} ${configuration}, so the bypass does not hold. Stop that operator, or pause its sync, and run this again.`;
  return { status: "failed", text };
}
