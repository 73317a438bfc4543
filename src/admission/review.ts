import { Ajv } from "ajv";
import { SUBJECTS } from "../engine/subjects.ts";
import { refTo } from "../kube/metadata.ts";
import { belongsTo } from "../kube/resource.ts";
import { clusterIPsOf, type Service, services } from "../kube/services.ts";
import type { Write } from "../rules/write.ts";
import { DecodeError, isMapping } from "../util/decode.ts";
import { formatAddress } from "../util/net/address.ts";

type Mapping = Record<string, unknown>;
type RawObject = Mapping | null;

interface ManagedFieldsEntry {
  readonly operation?: unknown;
  readonly fieldsV1?: { readonly "f:spec"?: Mapping };
}

export interface AdmissionRequest {
  readonly uid: string;
  readonly kind: { readonly group?: string; readonly version?: string; readonly kind: string };
  readonly resource?: { readonly resource?: string };
  readonly operation: "CREATE" | "UPDATE" | "DELETE" | "CONNECT";
  readonly namespace?: string;
  readonly name?: string;
  readonly subResource?: string;
  readonly dryRun?: boolean | null;
  readonly object?: RawObject;
  readonly oldObject?: RawObject;
  /** These two are not validated, as few reviews need them. */
  readonly options?: unknown;
  readonly userInfo?: unknown;
}

const string = { type: "string" };
const nullableObject = { type: "object", nullable: true };

const isReview = new Ajv({ meta: false, validateSchema: false }).compile<{ request: AdmissionRequest }>({
  type: "object",
  required: ["apiVersion", "kind", "request"],
  properties: {
    apiVersion: { const: "admission.k8s.io/v1" },
    kind: { const: "AdmissionReview" },
    request: {
      type: "object",
      required: ["uid", "kind", "operation"],
      properties: {
        uid: { type: "string", minLength: 1, maxLength: 256 },
        kind: { type: "object", required: ["kind"], properties: { group: string, version: string, kind: string } },
        operation: { enum: ["CREATE", "UPDATE", "DELETE", "CONNECT"] },
        namespace: string,
        name: string,
        subResource: string,
        dryRun: { type: "boolean", nullable: true },
        object: nullableObject,
        oldObject: nullableObject,
      },
    },
  },
});

/** The request in an AdmissionReview's JSON. Throws a DecodeError, which never quotes the body. */
export function parseReview(body: string): AdmissionRequest {
  let review: unknown;
  try {
    review = JSON.parse(body);
  } catch {
    throw new DecodeError(body ? "the body is not JSON" : "the body is empty");
  }
  if (isReview(review)) return review.request;
  const [error] = isReview.errors ?? [];
  throw new DecodeError(
    `not an admission.k8s.io/v1 AdmissionReview: ${error?.instancePath || "the body"} ${error?.message}`,
  );
}

const GUARDED_RESOURCES = [...SUBJECTS.keys()];

/** Fills in the object's kind and namespace from the request. An apiserver has already done so; other clients may not. */
function withKindAndNamespace(
  raw: RawObject | undefined,
  { kind: { group, version, kind }, namespace }: AdmissionRequest,
): Mapping {
  const apiVersion = group ? `${group}/${version}` : "v1";
  const metadata = isMapping(raw?.metadata) ? raw.metadata : {};
  if (raw?.kind === kind && raw.apiVersion === apiVersion && namespace && metadata.namespace === namespace) return raw;
  return { ...raw, kind, apiVersion, metadata: { namespace, ...metadata } };
}

/** The write that a request asks for, or undefined if no rule applies. Throws a DecodeError for a malformed object. */
export function writeOf(request: AdmissionRequest, at: number): Write | undefined {
  const { operation, subResource, dryRun, object, oldObject } = request;
  if (subResource || operation === "CONNECT") return undefined;
  const written = operation === "DELETE" ? oldObject : object;
  const candidate = withKindAndNamespace(written, request);
  const resource = GUARDED_RESOURCES.find((each) => belongsTo(each, candidate));
  if (!resource) return undefined;
  if (!written) throw new DecodeError(`the request has no object to ${operation.toLowerCase()}`);
  const decoded = resource.read(candidate);
  const old = operation === "UPDATE" && oldObject ? resource.read(withKindAndNamespace(oldObject, request)) : undefined;
  const via = dryRun ? "dry-run" : "apply";
  return {
    subject: SUBJECTS.get(resource),
    operation,
    ref: refTo(resource.kind, decoded),
    object: decoded,
    old,
    via,
    at,
    picked: resource === services ? pickedAddresses(decoded as Service, candidate) : undefined,
  } as Write;
}

/**
 * The apiserver records in `managedFields` what clients set before it allocates, so an address in no entry is its own pick.
 * With no entries at all that cannot be told, and every address counts as named.
 */
function pickedAddresses(service: Service, raw: Mapping): string[] {
  const entries = managedFieldsOf(raw);
  const isSet = (field: string): boolean => entries.some((entry) => entry?.fieldsV1?.["f:spec"]?.[field] !== undefined);
  if (entries.length === 0 || isSet("f:clusterIPs")) return [];
  return clusterIPsOf(service)
    .slice(isSet("f:clusterIP") ? 1 : 0)
    .map(formatAddress);
}

/** Server-side apply records a field even if it is empty, so there `clusterIP: ""` looks like a named address. */
export function isServerSideApplied({ object }: AdmissionRequest): boolean {
  return managedFieldsOf(object).some((entry) => entry?.operation === "Apply");
}

function managedFieldsOf(raw: RawObject | undefined): readonly (ManagedFieldsEntry | null)[] {
  const entries = isMapping(raw?.metadata) ? raw.metadata.managedFields : undefined;
  return Array.isArray(entries) ? entries : [];
}
