import {
  fields,
  flag,
  list,
  number,
  optional,
  refined,
  text,
  textOrEmpty,
  texts,
  withDefault,
} from "../util/decode.ts";
import { BYPASS_ANNOTATION, type BypassRecord, bypassRecord, namespaceFreedBy, recordsIn } from "./bypass.ts";
import { annotationsUnder, clusterScoped, labelsUnder } from "./metadata.ts";
import { PATH_TOKEN } from "./names.ts";
import { defineResource, type ItemOf, type Resource } from "./resource.ts";
import { labelSelector } from "./selector.ts";
import { type ServiceReference, serviceKey } from "./service-reference.ts";

/** Without the guard's own token, which must reach no snapshot, report or log. */
const path = refined(text, (value) => value?.replace(PATH_TOKEN, ""));

const serviceReference = optional(
  fields({ namespace: textOrEmpty, name: textOrEmpty, port: withDefault(number, 443), path }),
);

/** Scheme, host and port alone: a URL's path or user part may hold a token. */
const origin = refined(text, (url) => (url && URL.canParse(url) ? `https://${new URL(url).host}` : undefined));

const clientConfig = fields({ service: serviceReference, url: origin, caBundle: text });
export type ClientConfig = ReturnType<typeof clientConfig>;

/** Each resource here is indexed by the `namespace/name` of the Services that its objects name. */
function keysOf(references: readonly (ServiceReference | undefined)[]): string[] {
  return [...new Set(references.filter((reference) => reference !== undefined).map(serviceKey))];
}

/** The annotations with which cert-manager and OpenShift are asked to fill in a caBundle. */
const CA_INJECTION = ["cert-manager.io/inject-", "service.beta.openshift.io/inject-cabundle"];

/** With this label or annotation, AKS does not keep a configuration's webhooks from kube-system. */
export const AKS_OPT_OUT = "admissions.enforcer/disabled";

const metadata = fields({
  ...clusterScoped,
  uid: text,
  creationTimestamp: text,
  labels: labelsUnder(AKS_OPT_OUT),
  annotations: annotationsUnder(AKS_OPT_OUT, ...CA_INJECTION),
});

const readCondition = fields({ name: text, expression: text });

const readConfiguration = fields({
  metadata,
  webhooks: list(
    fields({
      name: textOrEmpty,
      failurePolicy: withDefault(text, "Fail"),
      timeoutSeconds: number,
      sideEffects: text,
      matchPolicy: text,
      reinvocationPolicy: text,
      clientConfig,
      rules: list(fields({ operations: texts, apiGroups: texts, apiVersions: texts, resources: texts, scope: text })),
      namespaceSelector: labelSelector,
      objectSelector: labelSelector,
      matchConditions: list(readCondition),
      // `withBypass` sets these two, and a snapshot stores them.
      bypass: optional(bypassRecord),
      freedNamespace: text,
    }),
  ),
});

type Entry = ReturnType<typeof readConfiguration>["webhooks"][number];

/** Reads a bypass's own matchCondition as the namespaceSelector that it stands for. Other expressions are not kept. */
function withBypass(entry: Entry, records: readonly BypassRecord[] = []): Entry {
  const bypass = records.find(({ webhook }) => webhook === entry.name);
  if (!bypass && entry.matchConditions.length === 0) return entry;
  const freedNamespace = entry.matchConditions.map(namespaceFreedBy).find(Boolean);
  const others = entry.matchConditions.filter((each) => !freedNamespace || namespaceFreedBy(each) !== freedNamespace);
  const matchConditions = others.map(({ name }) => readCondition({ name }));
  const kept = { ...entry, ...(bypass && { bypass }), matchConditions };
  if (!freedNamespace) return kept;
  const leftOut = { key: "kubernetes.io/metadata.name", operator: "NotIn", values: [freedNamespace] };
  const matchExpressions = [...entry.namespaceSelector.matchExpressions, leftOut];
  return { ...kept, freedNamespace, namespaceSelector: { ...entry.namespaceSelector, matchExpressions } };
}

const readAnnotations = fields({ metadata: fields({ annotations: annotationsUnder(BYPASS_ANNOTATION) }) });

function readWithBypass(value: unknown): ReturnType<typeof readConfiguration> {
  const { metadata, webhooks } = readConfiguration(value);
  const records = recordsIn(readAnnotations(value).metadata.annotations[BYPASS_ANNOTATION]);
  return { metadata, webhooks: webhooks.map((entry) => withBypass(entry, records)) };
}

export const readWebhookConfiguration = refined(readWithBypass, ({ metadata, webhooks }) => {
  const optsOut = [metadata.labels, metadata.annotations].some((each) => each[AKS_OPT_OUT]?.toLowerCase() === "true");
  const all: readonly ((typeof webhooks)[number] & { readonly coversKubeSystem?: true })[] = optsOut
    ? webhooks.map((webhook) => ({ ...webhook, coversKubeSystem: true }))
    : webhooks;
  return { metadata, webhooks: all };
});
export type WebhookConfiguration = ReturnType<typeof readWebhookConfiguration>;
export type Webhook = WebhookConfiguration["webhooks"][number];

export const webhookConfigurations: readonly Resource<WebhookConfiguration>[] = ["Validating", "Mutating"].map(
  (phase) =>
    defineResource({
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: `${phase}WebhookConfiguration`,
      plural: `${phase.toLowerCase()}webhookconfigurations`,
      read: readWebhookConfiguration,
      index: ({ webhooks }) => keysOf(webhooks.map(({ clientConfig }) => clientConfig.service)),
    }),
);

const readDefinition = fields({
  metadata,
  spec: fields({
    group: text,
    scope: text,
    names: fields({ plural: text, kind: text }),
    versions: list(fields({ name: textOrEmpty, served: flag, storage: flag })),
    conversion: optional(fields({ strategy: text, webhook: optional(fields({ clientConfig })) })),
  }),
});

export const customResourceDefinitions = defineResource({
  apiVersion: "apiextensions.k8s.io/v1",
  kind: "CustomResourceDefinition",
  plural: "customresourcedefinitions",
  read: readDefinition,
  index: ({ spec }) => keysOf([spec.conversion?.webhook?.clientConfig.service]),
});
export type CustomResourceDefinition = ItemOf<typeof customResourceDefinitions>;

const readAPIService = fields({
  metadata,
  spec: fields({ service: serviceReference, caBundle: text, insecureSkipTLSVerify: flag }),
  status: fields({
    conditions: list(fields({ type: text, status: text, reason: text, message: text, lastTransitionTime: text })),
  }),
});

export const apiServices = defineResource({
  apiVersion: "apiregistration.k8s.io/v1",
  kind: "APIService",
  plural: "apiservices",
  read: readAPIService,
  index: ({ spec }) => keysOf([spec.service]),
});
export type APIService = ItemOf<typeof apiServices>;
