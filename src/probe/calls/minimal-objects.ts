import type { Labels } from "../../kube/selector.ts";
import { anything, fields, isMapping, list, map, number, text, texts } from "../../util/decode.ts";

export const PROBE_NAME = "reachguard-dry-run";

/** It meets the `restricted` Pod Security Standard. The image is in a reserved domain, so no registry is asked for it. */
const POD_SPEC = {
  securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  containers: [
    {
      name: "probe",
      image: "reachguard.invalid/dry-run:1",
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    },
  ],
};

const APP: Labels = { app: PROBE_NAME };
const WORKLOAD = { spec: { selector: { matchLabels: APP }, template: { metadata: { labels: APP }, spec: POD_SPEC } } };
const JOB = { spec: { template: { spec: { ...POD_SPEC, restartPolicy: "Never" } } } };
const BACKEND = { service: { name: PROBE_NAME, port: { number: 443 } } };

/** What a valid object needs besides its metadata, by `resource.group`. The least troublesome kinds come first. */
export const MINIMAL_OBJECTS: ReadonlyMap<string, object> = new Map(
  Object.entries({
    configmaps: {},
    serviceaccounts: {},
    pods: { spec: POD_SPEC },
    services: { spec: { ports: [{ port: 443 }] } },
    namespaces: {},
    secrets: {},
    persistentvolumeclaims: { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Mi" } } } },
    "deployments.apps": WORKLOAD,
    "statefulsets.apps": WORKLOAD,
    "daemonsets.apps": WORKLOAD,
    "replicasets.apps": WORKLOAD,
    "jobs.batch": JOB,
    "cronjobs.batch": { spec: { schedule: "0 0 1 1 *", jobTemplate: JOB } },
    "ingresses.networking.k8s.io": { spec: { defaultBackend: BACKEND } },
    "networkpolicies.networking.k8s.io": { spec: { podSelector: {} } },
    "roles.rbac.authorization.k8s.io": {},
    "clusterroles.rbac.authorization.k8s.io": {},
  }),
);

const readSchema = fields({
  type: text,
  default: anything,
  enum: list(anything),
  required: texts,
  properties: map(anything),
  items: anything,
  minItems: number,
  minimum: number,
});

/** A value with only the fields that an OpenAPI schema requires. A pattern or a CEL rule may still refuse it. */
export function minimalValueOf(schema: unknown): unknown {
  const { type, required, properties, items, minItems, minimum = 1, ...given } = readSchema(schema);
  const offered = given.default ?? given.enum[0];
  if (offered !== undefined) return offered;
  switch (type) {
    case "object":
      return Object.fromEntries(required.map((name) => [name, minimalValueOf(properties[name])]));
    case "array":
      return minItems ? [minimalValueOf(items)] : [];
    case "integer":
    case "number":
      return minimum;
    case "boolean":
      return false;
    case "string":
      return "probe";
    default:
      // An int-or-string, such as a port or a quantity, has no type.
      return 1;
  }
}

/** What `minimalValueOf` does not try to meet. */
const UNMET_KEYWORDS = [
  "pattern",
  "minProperties",
  "exclusiveMinimum",
  "multipleOf",
  "oneOf",
  "anyOf",
  "allOf",
  "not",
  "x-kubernetes-validations",
  "x-kubernetes-embedded-resource",
];

/** Whether the apiserver is sure to accept `minimalValueOf(schema)`. */
export function isSurelyMet(schema: unknown): boolean {
  if (!isMapping(schema) || UNMET_KEYWORDS.some((keyword) => keyword in schema)) return false;
  const { type, required, properties, items, minItems = 0 } = readSchema(schema);
  if (type === "string") return !schema.format && Number(schema.minLength ?? 0) <= "probe".length;
  if (type === "array") return minItems === 0 || (minItems === 1 && isSurelyMet(items));
  return required.every((name) => isSurelyMet(properties[name]));
}
