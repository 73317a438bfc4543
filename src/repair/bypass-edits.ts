import {
  BYPASS_ANNOTATION,
  BYPASS_TIMEOUT_SECONDS,
  type BypassRecord,
  conditionFreeing,
  type MatchCondition,
  namespaceFreedBy,
  recordsIn,
} from "../kube/bypass.ts";
import { InputError } from "../util/input-error.ts";
import { type ManagedFields, managersOf } from "./bypass-owners.ts";

// What a bypass and its undo change in one configuration. Nothing here calls the cluster.

/** An entry as the apiserver stores it. It has more fields, which every edit keeps. */
export interface StoredEntry {
  readonly name: string;
  readonly failurePolicy: string;
  readonly timeoutSeconds: number;
  readonly matchConditions?: readonly MatchCondition[] | undefined;
}

export interface StoredConfiguration {
  readonly metadata: {
    readonly name: string;
    readonly resourceVersion: string;
    readonly annotations?: Readonly<Record<string, string | undefined>>;
    readonly managedFields?: readonly ManagedFields[];
  };
  readonly webhooks?: readonly StoredEntry[];
}

export interface Edited {
  readonly entry: StoredEntry;
  readonly record?: BypassRecord | undefined;
}

export type Edit = (before: Edited, configuration: StoredConfiguration) => Edited;

/** A second bypass keeps the first one's record of each field that it need not change again. */
export function failOpen(since: string): Edit {
  return ({ entry, record }) => {
    const { name, failurePolicy, timeoutSeconds } = entry;
    const old = {
      ...(failurePolicy !== "Ignore" && { failurePolicy }),
      ...(timeoutSeconds > BYPASS_TIMEOUT_SECONDS && { timeoutSeconds }),
    };
    if (Object.keys(old).length === 0) return { entry, record };
    return {
      entry: { ...entry, failurePolicy: "Ignore", timeoutSeconds: BYPASS_TIMEOUT_SECONDS },
      record: { ...record, webhook: name, since, ...old } as BypassRecord,
    };
  };
}

export function freeNamespace(namespace: string): Edit {
  return ({ entry, record }) => {
    const { matchConditions = [] } = entry;
    if (matchConditions.some((each) => namespaceFreedBy(each) === namespace)) return { entry, record };
    return { entry: { ...entry, matchConditions: [...matchConditions, conditionFreeing(namespace)] }, record };
  };
}

export const checkNamespaceAgain: Edit = ({ entry, record }) => {
  const others = entry.matchConditions?.filter((each) => !namespaceFreedBy(each)) ?? [];
  if (others.length === (entry.matchConditions?.length ?? 0)) return { entry, record };
  return { entry: { ...entry, matchConditions: others.length > 0 ? others : undefined }, record };
};

/** Restores only the values that are still the bypass's own. Whoever has applied `Ignore` since then means it. */
export const restoreValues: Edit = ({ entry, record }, { metadata }) => {
  const isApplied = managersOf(metadata.managedFields, entry.name, "failurePolicy").some(
    ({ operation }) => operation === "Apply",
  );
  const failurePolicy = entry.failurePolicy === "Ignore" && !isApplied && record?.failurePolicy;
  const timeoutSeconds = entry.timeoutSeconds === BYPASS_TIMEOUT_SECONDS && record?.timeoutSeconds;
  return { entry: { ...entry, ...(failurePolicy && { failurePolicy }), ...(timeoutSeconds && { timeoutSeconds }) } };
};

export const undoAll: Edit = (before, configuration) =>
  restoreValues(checkNamespaceAgain(before, configuration), configuration);

/** The configuration with the named entries edited, and with their records in its annotation. */
export function edited(configuration: StoredConfiguration, names: readonly string[], edit: Edit): StoredConfiguration {
  const { metadata, webhooks = [] } = configuration;
  const old = recordsIn(metadata.annotations?.[BYPASS_ANNOTATION]);
  if (!old)
    throw new InputError(`the annotation ${BYPASS_ANNOTATION} of ${metadata.name} is damaged; correct or remove it`);
  const results = webhooks.map((entry) => {
    const before = { entry, record: old.find(({ webhook }) => webhook === entry.name) };
    return names.includes(entry.name) ? edit(before, configuration) : before;
  });
  const records = results.flatMap(({ record }) => record ?? []);
  const { [BYPASS_ANNOTATION]: _, ...others } = metadata.annotations ?? {};
  const annotations = { ...others, ...(records.length > 0 && { [BYPASS_ANNOTATION]: JSON.stringify(records) }) };
  return { ...configuration, metadata: { ...metadata, annotations }, webhooks: results.map(({ entry }) => entry) };
}
