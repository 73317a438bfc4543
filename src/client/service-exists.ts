import { type Service, services } from "../kube/services.ts";
import type { Api } from "./api.ts";
import { type Page, pathOf } from "./listing.ts";

/** Asks the apiserver, not the cache. The guard may list but not get, so it selects by name. */
export async function serviceExists(api: Api, { metadata: { namespace, name } }: Service): Promise<boolean> {
  const query = { fieldSelector: `metadata.name=${name}` };
  const page = (await api.call("GET", pathOf(services, namespace), { query })) as Page;
  return (page.items ?? []).length > 0;
}
