import { namespaces } from "../kube/pods.ts";
import { type ClusterView, groupOf } from "../kube/resource.ts";
import { type LabelSelector, type Labels, selects } from "../kube/selector.ts";
import type { Webhook } from "../kube/webhooks.ts";
import type { RegisteredCaller } from "./registered-callers.ts";

/** The apiserver's default for a webhook's `timeoutSeconds`. */
export const DEFAULT_TIMEOUT_SECONDS = 10;

/** The apiserver gives a create or an update this long in all, whatever the client asks for. */
export const REQUEST_TIMEOUT_SECONDS = 34;

export const NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name";

export type WebhookRule = Webhook["rules"][number];

/** A webhook entry of a configuration. */
export interface WebhookCaller extends RegisteredCaller {
  readonly webhook: Webhook;
}

/** A write, as far as a webhook's rules and selectors can tell writes apart. */
export interface AdmissionRequest {
  readonly operation: string;
  readonly apiVersion: string;
  /** Every API version that serves the same objects. If it is absent, any version of the group may. */
  readonly equivalents?: readonly string[] | undefined;
  readonly resource: string;
  readonly subresource?: string | undefined;
  readonly namespaced: boolean;
  readonly labels: Labels;
  /** Those of the object's namespace, or of the object if it is a Namespace. Absent for other cluster-scoped objects. */
  readonly namespaceLabels: Labels | undefined;
}

export function isWebhookCaller(caller: RegisteredCaller): caller is WebhookCaller {
  return caller.webhook !== undefined;
}

export function isMutating({ owner }: RegisteredCaller): boolean {
  return owner.kind === "MutatingWebhookConfiguration";
}

export function timeoutSecondsOf(webhook: Webhook): number {
  return webhook.timeoutSeconds ?? DEFAULT_TIMEOUT_SECONDS;
}

export function includesOrAll(list: readonly string[], value: string): boolean {
  return list.includes("*") || list.includes(value);
}

/** The resources that a rule names, leaving out subresources. `pods/*` includes `pods` itself. */
export function resourcesOf({ resources }: WebhookRule): string[] {
  return resources.map((pattern) => pattern.replace(/\/\*$/, "")).filter((pattern) => !pattern.includes("/"));
}

/** Whether the rule matches what `kubectl apply` sends. */
export function takesCreatesOrUpdates(rule: WebhookRule): boolean {
  return resourcesOf(rule).length > 0 && ["CREATE", "UPDATE"].some((each) => includesOrAll(rule.operations, each));
}

/** The apiserver refuses a rule with no version, so an empty list is that of a snapshot that did not keep them. */
export function namesVersion({ apiVersions }: WebhookRule, apiVersion: string): boolean {
  return apiVersions.length === 0 || includesOrAll(apiVersions, apiVersion.replace(/.*\//, ""));
}

/** Whether one of the rules matches. Unless `matchPolicy` is Exact, a rule takes every version of the objects that it names. */
export function rulesMatch(
  { rules, matchPolicy }: Pick<Webhook, "rules" | "matchPolicy">,
  request: Omit<AdmissionRequest, "labels" | "namespaceLabels">,
): boolean {
  const { operation, apiVersion, resource, subresource = "", namespaced } = request;
  const versions = matchPolicy === "Exact" ? [apiVersion] : request.equivalents;
  const namesResource = (pattern: string): boolean => {
    const [named = "", namedSubresource = ""] = pattern.split("/");
    return includesOrAll([named], resource) && includesOrAll([namedSubresource], subresource);
  };
  return rules.some(
    (rule) =>
      includesOrAll(rule.operations, operation) &&
      includesOrAll(rule.apiGroups, groupOf(apiVersion)) &&
      (versions?.some((each) => namesVersion(rule, each)) ?? true) &&
      rule.resources.some(namesResource) &&
      rule.scope !== (namespaced ? "Cluster" : "Namespaced"),
  );
}

/** Whether the rules and selectors match. `matchConditions` may still exclude the request. */
export function mayMatch(webhook: Webhook, request: AdmissionRequest): boolean {
  return (
    rulesMatch(webhook, request) &&
    selects(webhook.objectSelector, request.labels) &&
    (!request.namespaceLabels || selects(webhook.namespaceSelector, request.namespaceLabels))
  );
}

/** The fewest labels that a selector asks for. */
export function labelsFor({ matchLabels, matchExpressions }: LabelSelector): Labels {
  const required = matchExpressions.filter(({ operator }) => operator === "In" || operator === "Exists");
  return { ...Object.fromEntries(required.map(({ key, values }) => [key, values[0] ?? "true"])), ...matchLabels };
}

export function labelsOfNamespace(cluster: ClusterView, name: string): Labels {
  return { ...cluster.get(namespaces, name)?.metadata.labels, [NAMESPACE_NAME_LABEL]: name };
}
