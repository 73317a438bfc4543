import { GROUP } from "../kube/names.ts";
import { type ServiceReference, serviceKey } from "../kube/service-reference.ts";
import type {
  APIService,
  ClientConfig,
  CustomResourceDefinition,
  Webhook,
  WebhookConfiguration,
} from "../kube/webhooks.ts";
import { listed } from "../util/text/phrases.ts";

/** Where the apiserver calls. The key is `namespace/name:port`, or a URL's origin. */
export type Backend =
  | { readonly key: string; readonly service: ServiceReference; readonly url?: undefined }
  | { readonly key: string; readonly url: string; readonly service?: undefined };

/** Something that makes the apiserver call a backend: a webhook entry, a CRD's conversion, or an APIService. */
export interface Caller {
  readonly backend: Backend;
  /** The CAs that it trusts, in base64. Empty for the system's own, absent when it checks no certificate. */
  readonly caBundle?: string;
  /** The path that is called on a Service. A URL's is not kept, as it may hold a token. */
  readonly path?: string | undefined;
  readonly failClosed: boolean;
  /** Set if the apiserver does not call it yet: a CRD with only one version, or an entry with no rules. */
  readonly isUnused?: boolean;
  readonly field: readonly (string | number)[];
  /** What fails while the backend does: "every write to widgets.example.com". */
  readonly blocks: string;
  readonly webhook?: Webhook;
}

export function serviceBackend({ namespace, name, port }: ServiceReference): Backend {
  const service = { namespace, name, port };
  return { key: `${serviceKey(service)}:${service.port}`, service };
}

/** The backend of a `namespace/name:port` key. */
export function parseBackend(key: string): Backend | undefined {
  const [, namespace, name, port] = /^([^/]+)\/([^/:]+):(\d+)$/.exec(key) ?? [];
  return namespace && name ? serviceBackend({ namespace, name, port: Number(port) }) : undefined;
}

function backendsOf({ service, url }: Pick<ClientConfig, "service" | "url">): Backend[] {
  if (service) return [serviceBackend(service)];
  return url ? [{ key: url, url }] : [];
}

/** An entry with no rules is never called, and one that matches only the guard's own kind is a probe. */
function guardsAnything({ rules }: Webhook): boolean {
  return rules.some(({ apiGroups, resources }) => apiGroups.join() !== GROUP || resources.join() !== "reachabilities");
}

function writesMatchedBy({ rules }: Webhook): string {
  const kinds = rules.flatMap(({ apiGroups, resources }) =>
    apiGroups.flatMap((group) => resources.map((resource) => (group ? `${group}/${resource}` : resource))),
  );
  const operations = [...new Set(rules.flatMap((rule) => rule.operations))];
  const verb = operations.includes("*") || operations.length > 2 ? "write to" : `${operations.join(" or ")} of`;
  return `every ${verb} ${listed([...new Set(kinds)], 4)} that it selects`;
}

/** `withRuleless` adds the entries that have no rules yet, which a server may fill in once it starts. */
export function callersOfWebhooks({ webhooks }: WebhookConfiguration, withRuleless = false): Caller[] {
  return webhooks.flatMap((webhook, index) =>
    (guardsAnything(webhook) || (withRuleless && webhook.rules.length === 0)
      ? backendsOf(webhook.clientConfig)
      : []
    ).map((backend) => ({
      backend,
      caBundle: webhook.clientConfig.caBundle ?? "",
      path: webhook.clientConfig.service?.path,
      failClosed: webhook.failurePolicy === "Fail" && webhook.rules.length > 0,
      ...(webhook.rules.length === 0 && { isUnused: true }),
      field: ["webhooks", index, "clientConfig"],
      blocks: writesMatchedBy(webhook),
      webhook,
    })),
  );
}

export function callersOfConversion({ metadata, spec: { conversion, versions } }: CustomResourceDefinition): Caller[] {
  const isUnused = versions.length === 1;
  const config = conversion?.strategy === "Webhook" ? conversion.webhook?.clientConfig : undefined;
  return (config ? backendsOf(config) : []).map((backend) => ({
    backend,
    caBundle: config?.caBundle ?? "",
    path: config?.service?.path,
    failClosed: !isUnused,
    isUnused,
    field: ["spec", "conversion", "webhook", "clientConfig"],
    blocks: `every read or write of ${metadata.name} in a version other than the stored one`,
  }));
}

export function callersOfAPIService({ metadata, spec }: APIService): Caller[] {
  return backendsOf({ service: spec.service, url: undefined }).map((backend) => ({
    backend,
    caBundle: spec.insecureSkipTLSVerify ? undefined : (spec.caBundle ?? ""),
    failClosed: true,
    field: ["spec", "service"],
    blocks: `the API ${metadata.name}, full discovery, and the deletion of namespaces`,
  }));
}
