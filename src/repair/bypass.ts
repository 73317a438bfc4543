import { isDeepStrictEqual } from "node:util";
import { type Api, hasStatus } from "../client/api.ts";
import { pathTo } from "../client/discovery.ts";
import { BYPASS_ANNOTATION } from "../kube/bypass.ts";
import { type Edit, edited, type StoredConfiguration } from "./bypass-edits.ts";
import { BYPASS_MANAGER, hasUnownedTimeout, withoutBypass } from "./bypass-owners.ts";

/** An operator or a CA injector may be writing the same object. */
const MAX_CONFLICTS = 10;

/** Some entries of one Validating- or MutatingWebhookConfiguration. */
export interface Entries {
  readonly kind: string;
  readonly configuration: string;
  readonly webhooks: readonly string[];
}

function pathOf({ kind, configuration }: Entries): string {
  const resource = `${kind.toLowerCase()}s`;
  return pathTo({ apiVersion: "admissionregistration.k8s.io/v1", resource }, undefined, configuration);
}

/** Undefined if it is gone. */
export async function readConfiguration(api: Api, entries: Entries): Promise<StoredConfiguration | undefined> {
  try {
    return (await api.call("GET", pathOf(entries))) as StoredConfiguration;
  } catch (error) {
    if (!hasStatus(error, 404)) throw error;
    return undefined;
  }
}

export function differs(a: StoredConfiguration, b: StoredConfiguration): boolean {
  const partsOf = ({ metadata, webhooks = [] }: StoredConfiguration) => [
    webhooks,
    metadata.annotations?.[BYPASS_ANNOTATION],
  ];
  return !isDeepStrictEqual(partsOf(a), partsOf(b));
}

/**
 * Changes the entries and their record in one write, so a kill never parts them. A second write gives up the ownership
 * of those fields; if a kill comes first, any later edit makes up for it. Does nothing to what is gone.
 */
export async function editEntries(api: Api, entries: Entries, edit: Edit): Promise<void> {
  let defaulted: string[] = [];
  await patchLatest(api, entries, (before) => {
    const after = edited(before, entries.webhooks, edit);
    defaulted = (before.webhooks ?? [])
      .filter((entry, index) => entry.timeoutSeconds !== after.webhooks?.[index]?.timeoutSeconds)
      .filter((entry) => hasUnownedTimeout(before.metadata.managedFields, entry))
      .map(({ name }) => name);
    const annotations = { [BYPASS_ANNOTATION]: after.metadata.annotations?.[BYPASS_ANNOTATION] ?? null };
    return differs(before, after) ? { metadata: { annotations }, webhooks: after.webhooks } : undefined;
  });
  await patchLatest(api, entries, ({ metadata: { managedFields = [] } }) =>
    managedFields.some(({ manager }) => manager === BYPASS_MANAGER)
      ? { metadata: { managedFields: withoutBypass(managedFields, defaulted) } }
      : undefined,
  );
}

/** The patch applies only to the version that it was made from, so it overwrites nobody's change. */
async function patchLatest(
  api: Api,
  entries: Entries,
  patchFor: (stored: StoredConfiguration) => { readonly metadata: object } | undefined,
): Promise<void> {
  for (let conflicts = 1; ; conflicts++) {
    const stored = await readConfiguration(api, entries);
    const patch = stored && patchFor(stored);
    if (!patch) return;
    const body = { ...patch, metadata: { ...patch.metadata, resourceVersion: stored.metadata.resourceVersion } };
    try {
      await api.call("PATCH", pathOf(entries), { body, query: { fieldManager: BYPASS_MANAGER } });
      return;
    } catch (error) {
      if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
    }
  }
}

/** Whether the guard's gate refused to let an entry fail closed again. */
export function isGateRefusal(error: unknown): error is Error {
  return hasStatus(error, 403) && error.message.includes("ValidatingAdmissionPolicy 'kube-reachguard-deny'");
}

export function explainGateRefusal({ message }: Error): string {
  const reason = message.replace(/^.*? denied request: /, "");
  return `The guard refuses to put Fail back, since writes would fail again. The bypass stays. Fix the backend, or pause the guard, and run this again. The guard says: ${reason}`;
}
