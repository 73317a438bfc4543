import type { WebhookCaller } from "../../calls/matching.ts";
import { namespaceFreedBy } from "../../kube/bypass.ts";
import { differs, type Entries, readConfiguration } from "../../repair/bypass.ts";
import { type Edit, edited, type StoredConfiguration, type StoredEntry } from "../../repair/bypass-edits.ts";
import type { Item, Section, Statement } from "../../report/blocks.ts";
import { withFlags } from "../../report/commands.ts";
import { drawText } from "../../report/text.ts";
import { groupBy } from "../../util/group-by.ts";
import { outputStyleOf } from "../output.ts";
import type { Session } from "./backend.ts";

/** One write: an edit of one backend's entries in one configuration. */
export interface Change extends Entries {
  readonly edit: Edit;
  readonly callers: readonly WebhookCaller[];
}

export function changesOf(entries: readonly WebhookCaller[], editFor: (entry: WebhookCaller) => Edit): Change[] {
  return groupBy(entries, ({ owner, backend }) => `${owner.kind} ${owner.name} ${backend.key}`).map((callers) => ({
    kind: callers[0].owner.kind,
    configuration: callers[0].owner.name,
    webhooks: callers.map(({ webhook }) => webhook.name),
    edit: editFor(callers[0]),
    callers,
  }));
}

/** A change that is yet to be made, with one item for each entry whose values it alters. */
export interface Pending {
  readonly change: Change;
  readonly stored: StoredConfiguration;
  readonly items: readonly Item[];
}

export async function pendingOf({ api }: Session, changes: readonly Change[]): Promise<Pending[]> {
  const pending = changes.map(async (change): Promise<Pending[]> => {
    const stored = await readConfiguration(api, change);
    const after = stored && edited(stored, change.webhooks, change.edit);
    if (!after || !differs(stored, after)) return [];
    const items = (stored.webhooks ?? []).flatMap((entry, index) => {
      if (!change.webhooks.includes(entry.name)) return [];
      const text = differencesOf(entry, after.webhooks?.[index] ?? entry).join(", ");
      const title = `${entry.name} in ${change.kind} ${change.configuration}`;
      return {
        title,
        text: text || `keeps failurePolicy ${entry.failurePolicy} and timeoutSeconds ${entry.timeoutSeconds}`,
      };
    });
    return [{ change, stored, items }];
  });
  return (await Promise.all(pending)).flat();
}

function differencesOf(before: StoredEntry, after: StoredEntry): string[] {
  const values = (["failurePolicy", "timeoutSeconds"] as const).flatMap((field) =>
    before[field] === after[field] ? [] : `${field} ${before[field]} → ${after[field]}`,
  );
  const [was, is] = [before, after].map(({ matchConditions }) => matchConditions?.map(namespaceFreedBy).find(Boolean));
  if (was === is) return values;
  return [...values, is ? `a matchCondition leaves out the namespace ${is}` : `the namespace ${was} is checked again`];
}

export function show(...sections: Section[]): void {
  process.stdout.write(`${drawText({ title: "", sections }, outputStyleOf())}\n`);
}

export function statementsOf({ kubectlFlags }: Session, statements: readonly Statement[]): Section {
  const distinct = groupBy(statements, ({ text }) => text).map(([first]) => first);
  return {
    blocks: distinct.map(({ status, text }) => ({ kind: "statement", status, text: withFlags(text, kubectlFlags) })),
  };
}
