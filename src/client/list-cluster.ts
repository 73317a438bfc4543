import pMap from "p-map";
import { RESOURCES } from "../engine/resources.ts";
import { adoptPublished } from "../evidence/probe-results.ts";
import { Cache } from "../kube/cache/cache.ts";
import type { Resource } from "../kube/resource.ts";
import { InputError } from "../util/input-error.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { Api } from "./api.ts";
import { type ClusterChoice, loadKubeconfig } from "./kubeconfig.ts";
import { COMMAND_PAGE_SIZE, listInto, markFailed } from "./listing.ts";

export const MAX_CONCURRENT_LISTS = 6;

/** Returns a client once the cluster has answered and accepted the credentials. Otherwise throws an InputError. */
export async function connect(choice: ClusterChoice): Promise<Api> {
  const api = new Api(loadKubeconfig(choice));
  const reply = await api.send("GET", "/api").catch((error) => {
    throw new InputError(`cannot reach the cluster at ${api.server}: ${oneLine(messageOf(error), 200)}`);
  });
  if (reply.status === 401 || reply.message.includes("system:anonymous")) {
    throw new InputError(`the cluster at ${api.server} does not accept the kubeconfig's credentials`);
  }
  if (reply.body === undefined)
    throw new InputError(`${api.server} is not a working apiserver: ${oneLine(reply.message)}`);
  return api;
}

/** Lists every resource once, and adds the probe results of an installed guard. A failed list becomes a sync error. */
export async function listAll(
  api: Api,
  except: readonly Resource[] = [],
  also: readonly Resource[] = [],
): Promise<Cache> {
  const cache = new Cache();
  const served = RESOURCES.filter((resource) => !resource.external && !except.includes(resource));
  const list = (resource: Resource): Promise<unknown> =>
    listInto(cache, resource, api, COMMAND_PAGE_SIZE).catch((error) => markFailed(cache, resource, error));
  await pMap([...served, ...also], list, { concurrency: MAX_CONCURRENT_LISTS });
  adoptPublished(cache, api.now());
  return cache;
}

export async function listCluster(choice: ClusterChoice): Promise<Cache> {
  return listAll(await connect(choice));
}
