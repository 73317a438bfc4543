import { type Api, hasStatus } from "../client/api.ts";
import { ALLOCATION, GUARD } from "../kube/names.ts";
import { fields, list, optional, text } from "../util/decode.ts";

const PATHS = [`validatingwebhookconfigurations/${GUARD}`, `mutatingwebhookconfigurations/${ALLOCATION}`].map(
  (path) => `/apis/admissionregistration.k8s.io/v1/${path}`,
);

const decodeConfiguration = fields({
  metadata: fields({ resourceVersion: text, managedFields: list(fields({ manager: text })) }),
  webhooks: list(fields({ clientConfig: fields({ caBundle: text, service: optional(fields({ path: text })) }) })),
});
export type OwnConfiguration = ReturnType<typeof decodeConfiguration> & { readonly path: string };

/** The guard's own webhook configurations. A missing one is not recreated: deleting it is the emergency stop. */
export async function readOwnConfigurations(api: Api): Promise<OwnConfiguration[]> {
  const read = async (path: string): Promise<OwnConfiguration[]> => {
    try {
      return [{ path, ...decodeConfiguration(await api.call("GET", path)) }];
    } catch (error) {
      if (hasStatus(error, 404)) return [];
      throw error;
    }
  };
  return (await Promise.all(PATHS.map(read))).flat();
}

/** A JSON Patch that fails with 409 if the configuration changed since it was read. */
export async function patchOwnConfiguration(
  api: Api,
  { path, metadata }: OwnConfiguration,
  operations: readonly object[],
  fieldManager?: string,
): Promise<void> {
  const body = [{ op: "replace", path: "/metadata/resourceVersion", value: metadata.resourceVersion }, ...operations];
  await api.call("PATCH", path, { patch: "json", body, query: { fieldManager } });
}

/** The operations that set one field of `clientConfig` in every entry. */
export function setInEveryEntry({ webhooks }: OwnConfiguration, field: string, value: string): object[] {
  return webhooks.map((_, index) => ({ op: "add", path: `/webhooks/${index}/clientConfig/${field}`, value }));
}
