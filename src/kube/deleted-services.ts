import { fields, number, withDefault } from "../util/decode.ts";
import { namespaced } from "./metadata.ts";
import { API_VERSION, GROUP } from "./names.ts";
import { defineResource } from "./resource.ts";

/** An annotation by which a restored Service says which addresses it had before, separated by commas. */
export const PREVIOUS_CLUSTER_IP = `${GROUP}/previous-cluster-ip`;

/** Time enough to replace a Service by hand, or for a GitOps tool to retry. */
export const DELETION_TTL_MS = 10 * 60_000;

/** The Services that were deleted lately, under their own names. Only a running guard knows any. */
export const deletedServices = defineResource({
  apiVersion: API_VERSION,
  kind: "DeletedService",
  plural: "deletedservices",
  external: true,
  read: fields({ metadata: fields(namespaced), deletedAt: withDefault(number, 0) }),
});
