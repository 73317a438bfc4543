import {
  type AdmissionRequest,
  labelsFor,
  labelsOfNamespace,
  mayMatch,
  NAMESPACE_NAME_LABEL,
  rulesMatch,
  takesCreatesOrUpdates,
  type WebhookRule,
} from "../../calls/matching.ts";
import type { Api } from "../../client/api.ts";
import { Discovery, pathTo, type ServedResource } from "../../client/discovery.ts";
import { namespaces } from "../../kube/pods.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels, type Labels, selects } from "../../kube/selector.ts";
import type { Webhook } from "../../kube/webhooks.ts";
import { fields, isMapping, list, text, textMap, textOrEmpty } from "../../util/decode.ts";
import type { DryRunWrite } from "./dry-run.ts";
import { isSurelyMet, MINIMAL_OBJECTS, minimalValueOf, PROBE_NAME } from "./minimal-objects.ts";
import { resourcesFor, schemaOf } from "./rule-resources.ts";

/** A write that a webhook is registered for. */
export interface WebhookRequest {
  /** "a dry-run UPDATE of configmaps shop/settings". */
  readonly description: string;
  readonly write: DryRunWrite;
  /** Absent for the user's own write, of which it is not known what it matches. */
  readonly admission?: AdmissionRequest;
  /** Set if the object is made up and all but empty: whether a user could send the same. */
  readonly madeUp?: "valid" | "doubtful";
}

/** Others, such as `proxy`, pass a patch on to a server that knows nothing of dry runs. */
const STORED_SUBRESOURCES = ["status", "scale", "ephemeralcontainers", "resize"];

const MAX_RESOURCES_PER_RULE = 3;
const MAX_LISTED_OBJECTS = 20;

const readMetadata = fields({
  name: textOrEmpty,
  namespace: text,
  labels: textMap,
  deletionTimestamp: text,
});
type Metadata = Pick<ReturnType<typeof readMetadata>, "name" | "namespace" | "labels">;

const readItems = fields({ items: list((item) => item as Record<string, unknown>) });

interface StoredObject {
  readonly metadata: Metadata;
  /** All but its metadata and status. */
  readonly content: object;
}

type RequestList = AsyncIterable<WebhookRequest> | Iterable<WebhookRequest>;

/** Whether a rule matches this operation on one resource. */
type Wants = (operation: string, subresource?: string) => boolean;

/** A resource that a rule of the webhook names. */
interface Subject {
  readonly served: ServedResource;
  readonly webhook: Webhook;
  /** One that the webhook selects. Absent for a cluster-scoped resource. */
  readonly namespace: string | undefined;
  readonly wants: Wants;
}

/** Makes up the requests with which the apiserver can be made to call a webhook. */
export class Requests {
  readonly #api: Api;
  readonly #cluster: ClusterView;
  readonly #discovery: Discovery;

  constructor(api: Api, cluster: ClusterView) {
    this.#api = api;
    this.#cluster = cluster;
    this.#discovery = new Discovery(api);
  }

  /** Each one matches the webhook's rules and selectors. The most realistic come first. */
  async *for(webhook: Webhook): AsyncGenerator<WebhookRequest> {
    const onObjects = webhook.rules.filter(takesCreatesOrUpdates);
    for (const rule of onObjects.length > 0 ? onObjects : webhook.rules) {
      for await (const request of this.#forRule(rule, webhook)) {
        if (request.admission && mayMatch(webhook, request.admission)) yield request;
      }
    }
  }

  async *#forRule(rule: WebhookRule, webhook: Webhook): AsyncGenerator<WebhookRequest> {
    let tried = 0;
    for await (const served of resourcesFor(rule, this.#discovery, this.#cluster)) {
      const wants: Wants = (operation, subresource) =>
        rulesMatch({ ...webhook, rules: [rule] }, { ...served, operation, subresource });
      const namespace = served.namespaced ? this.#namespaceFor(webhook) : undefined;
      if (served.namespaced && !namespace) continue;
      const subject = { served, webhook, namespace, wants };
      const requests = takesCreatesOrUpdates(rule) ? this.#forObjects(subject) : this.#forSubresources(subject);
      if (!requests) continue;
      yield* requests;
      if (++tried === MAX_RESOURCES_PER_RULE) return;
    }
  }

  /** Undefined if the rule matches no such write to this resource. */
  #forObjects(subject: Subject): RequestList | undefined {
    return subject.wants("CREATE") || subject.wants("UPDATE") ? this.#createsAndUpdates(subject) : undefined;
  }

  /** No deletion is ever sent: only a real object would reach the webhook, and a proxy on the way may drop `dryRun`. */
  #forSubresources(subject: Subject): RequestList | undefined {
    const { served, wants } = subject;
    const subresource = STORED_SUBRESOURCES.find((each) => served.subresources.includes(each) && wants("UPDATE", each));
    if (subresource) return this.#updateOfSubresource(subject, subresource);
    return served.id === "pods" && wants("CREATE", "eviction") ? [this.#eviction(subject)] : undefined;
  }

  async *#createsAndUpdates(subject: Subject): AsyncGenerator<WebhookRequest> {
    const { served, webhook, namespace, wants } = subject;
    const labels = {
      ...(served.id === "namespaces" && labelsFor(webhook.namespaceSelector)),
      ...labelsFor(webhook.objectSelector),
    };
    const fresh = { name: labels[NAMESPACE_NAME_LABEL] ?? PROBE_NAME, namespace, labels };
    const minimal = MINIMAL_OBJECTS.get(served.id);
    if (wants("CREATE") && minimal) yield this.#create(served, fresh, minimal);

    const stored = await this.#findObject(subject);
    const labelled = stored && { ...stored.metadata, labels: { ...stored.metadata.labels, ...labels } };
    if (wants("UPDATE") && labelled) yield this.#update(served, labelled, labels);
    if (!wants("CREATE") || minimal) return;
    // A copy keeps its name, which some kinds fix. The apiserver notices that the name is taken only after admission.
    if (labelled) yield this.#create(served, labelled, stored.content);
    else {
      const schema = await schemaOf(served, this.#discovery, this.#cluster);
      const required = minimalValueOf(schema);
      const madeUp = isSurelyMet(schema) ? "valid" : "doubtful";
      yield { ...this.#create(served, fresh, isMapping(required) ? required : {}), madeUp };
    }
  }

  async *#updateOfSubresource(subject: Subject, subresource: string): AsyncGenerator<WebhookRequest> {
    const { served } = subject;
    const stored = await this.#findObject(subject);
    if (!stored) return;
    // The webhook gets a Scale, which has no labels.
    const metadata = subresource === "scale" ? { ...stored.metadata, labels: {} } : stored.metadata;
    yield this.#request({ operation: "UPDATE", subresource }, served, metadata, { method: "PATCH", body: {} });
  }

  /** Webhooks are called before the apiserver looks for the pod, so the eviction names one that does not exist. */
  #eviction({ served, webhook, namespace }: Subject): WebhookRequest {
    const metadata = { name: PROBE_NAME, namespace, labels: labelsFor(webhook.objectSelector) };
    const write = { method: "POST", body: { apiVersion: "policy/v1", kind: "Eviction", metadata } } as const;
    return {
      ...this.#request({ operation: "CREATE", subresource: "eviction" }, served, metadata, write),
      madeUp: "doubtful",
    };
  }

  #namespaceFor({ namespaceSelector }: Webhook): string | undefined {
    const active = this.#cluster.list(namespaces).filter(({ metadata }) => !metadata.deletionTimestamp);
    return ["default", ...active.map(({ metadata }) => metadata.name)].find((name) =>
      selects(namespaceSelector, labelsOfNamespace(this.#cluster, name)),
    );
  }

  /** An object in a namespace that the webhook selects, if possible one with the labels that it selects. */
  async #findObject({ served, webhook, namespace }: Subject): Promise<StoredObject | undefined> {
    if (served.id === "secrets") return undefined;
    const selector = describeLabels(labelsFor(webhook.objectSelector)) || undefined;
    const places = [...new Set([selector, undefined])].flatMap((labelSelector) =>
      [...new Set([namespace, undefined])].map((within) => ({ within, labelSelector })),
    );
    for (const { within, labelSelector } of places) {
      const query = { limit: MAX_LISTED_OBJECTS, labelSelector };
      const page = await this.#api.call("GET", pathTo(served, within), { query }).catch(() => undefined);
      const usable = readItems(page)
        .items.map(({ metadata, status: _, ...content }) => ({ metadata: readMetadata(metadata), content }))
        .filter(({ metadata }) => {
          const namespaceLabels = this.#namespaceLabelsOf(served, metadata);
          return (
            !metadata.deletionTimestamp && (!namespaceLabels || selects(webhook.namespaceSelector, namespaceLabels))
          );
        });
      const found = usable.find(({ metadata }) => selects(webhook.objectSelector, metadata.labels)) ?? usable[0];
      if (found) return found;
    }
    return undefined;
  }

  #create(served: ServedResource, metadata: Metadata, content: object): WebhookRequest {
    const { name, namespace, labels } = metadata;
    const write: DryRunWrite = {
      method: "POST",
      path: pathTo(served, namespace),
      body: { ...content, apiVersion: served.apiVersion, kind: served.kind, metadata: { name, labels } },
    };
    return this.#request({ operation: "CREATE" }, served, metadata, write);
  }

  /** The patch is empty, but for any labels that the webhook's selector needs. */
  #update(served: ServedResource, metadata: Metadata, labels: Labels): WebhookRequest {
    return this.#request({ operation: "UPDATE" }, served, metadata, {
      method: "PATCH",
      body: { metadata: { labels } },
    });
  }

  /** The write goes to the object's own path, unless it names another. */
  #request(
    action: Pick<AdmissionRequest, "operation" | "subresource">,
    served: ServedResource,
    metadata: Metadata,
    write: Omit<DryRunWrite, "path">,
  ): WebhookRequest {
    const { namespace, name, labels } = metadata;
    const suffix = action.subresource ? `/${action.subresource}` : "";
    const namespaceLabels = this.#namespaceLabelsOf(served, metadata);
    return {
      description: `a dry-run ${action.operation} of ${served.id}${suffix} ${namespace ? `${namespace}/` : ""}${name}`,
      write: { path: `${pathTo(served, namespace, name)}${suffix}`, ...write },
      admission: {
        ...served,
        ...action,
        labels: (served.id === "namespaces" && namespaceLabels) || labels,
        namespaceLabels,
      },
    };
  }

  #namespaceLabelsOf(served: ServedResource, { name, namespace, labels }: Metadata): Labels | undefined {
    if (served.id === "namespaces") return { ...labels, [NAMESPACE_NAME_LABEL]: name };
    return namespace ? labelsOfNamespace(this.#cluster, namespace) : undefined;
  }
}
