import { includesOrAll, labelsOfNamespace } from "../calls/matching.ts";
import { type RegisteredCaller, registeredCallers } from "../calls/registered-callers.ts";
import { timeOf } from "../kube/metadata.ts";
import { phrasesOf } from "../kube/namespace-status.ts";
import { namespaces } from "../kube/pods.ts";
import type { ClusterView, ItemOf } from "../kube/resource.ts";
import { selects } from "../kube/selector.ts";
import { apiServices, customResourceDefinitions } from "../kube/webhooks.ts";
import { type CallFailure, readRefusal } from "./call-failure.ts";

/** A webhook, conversion or APIService that the namespace controller needs, and has recorded a failure of. */
export interface Holder {
  readonly caller: RegisteredCaller;
  /** Recorded only for an admission webhook. */
  readonly failure?: CallFailure | undefined;
}

/** A namespace that is being deleted, and what its conditions say of that. */
export interface TerminatingNamespace {
  readonly name: string;
  /** When its deletion began. */
  readonly since: number;
  readonly holders: readonly Holder[];
  /** The webhooks that answered, and refused a deletion. */
  readonly deniedBy: readonly string[];
  /** Whether the controller has recorded an error. */
  readonly hasFailed: boolean;
  /** The objects that are left, by `resource.group`, and the finalizers on them. */
  readonly remaining: readonly Tally[];
  readonly finalizers: readonly Tally[];
}

export interface Tally {
  readonly name: string;
  readonly count: number;
}

export function terminatingNamespaces(cluster: ClusterView): readonly TerminatingNamespace[] {
  return cluster.derive(collect);
}

function collect(cluster: ClusterView): TerminatingNamespace[] {
  return cluster
    .list(namespaces)
    .filter(({ metadata }) => metadata.deletionTimestamp)
    .map((namespace) => readConditions(namespace, cluster));
}

function readConditions({ metadata, status }: ItemOf<typeof namespaces>, cluster: ClusterView): TerminatingNamespace {
  const undiscovered = phrasesOf(status, "NamespaceDeletionDiscoveryFailure");
  const errors = phrasesOf(status, "NamespaceDeletionContentFailure");
  const refusals = (errors ?? []).flatMap((error) => readRefusal(error) ?? []);
  const failedCalls = refusals.filter(({ failure }) => failure.symptom !== "denied");
  const holders = registeredCallers(cluster).flatMap((caller): Holder | [] => {
    const { owner, webhook } = caller;
    if (owner.kind === apiServices.kind)
      return undiscovered?.some((each) => each.split("/").reverse().join(".") === owner.name) ? { caller } : [];
    if (!webhook) return errors?.some((error) => namesConversion(error, owner.name, cluster)) ? { caller } : [];
    const failed = failedCalls.find(({ entry }) => entry === webhook.name);
    return failed && mayBlockDeletions(caller, metadata.name, cluster) ? { caller, failure: failed.failure } : [];
  });
  return {
    name: metadata.name,
    since: timeOf(metadata.deletionTimestamp) ?? 0,
    holders,
    deniedBy: refusals.filter((each) => !failedCalls.includes(each)).map(({ entry }) => entry),
    hasFailed: undiscovered !== undefined || errors !== undefined,
    remaining: talliesIn(phrasesOf(status, "NamespaceContentRemaining")),
    finalizers: talliesIn(phrasesOf(status, "NamespaceFinalizersRemaining")),
  };
}

function namesConversion(error: string, definition: string, cluster: ClusterView): boolean {
  const [, group, kind] = /^conversion webhook for (.+)\/.+, Kind=(\w+)$/.exec(error) ?? [];
  const { spec } = cluster.get(customResourceDefinitions, definition) ?? {};
  return spec !== undefined && spec.group === group && [spec.names.kind, `${spec.names.kind}List`].includes(kind);
}

/** An error names no configuration, and several may use one webhook name. */
function mayBlockDeletions(
  { webhook, failClosed }: RegisteredCaller,
  namespace: string,
  cluster: ClusterView,
): boolean {
  return (
    webhook !== undefined &&
    failClosed &&
    webhook.rules.some(({ operations }) => includesOrAll(operations, "DELETE")) &&
    selects(webhook.namespaceSelector, labelsOfNamespace(cluster, namespace))
  );
}

/** "pods. has 2 resource instances": the core group's name is empty. */
function talliesIn(phrases: readonly string[] = []): Tally[] {
  return phrases.map((phrase) => {
    const [name = "", , count] = phrase.split(" ");
    return { name: name.replace(/\.$/, ""), count: Number(count) };
  });
}
