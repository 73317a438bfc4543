import { adoptPublished } from "../snapshot/evidence.ts";
import { FEEDS } from "../snapshot/feeds.ts";
import { Snapshot } from "../snapshot/snapshot.ts";
import { InputError } from "../text/input-error.ts";
import { messageOf, oneLine } from "../text/printable.ts";
import { Api } from "./api.ts";
import { type ClusterChoice, loadKubeconfig } from "./kubeconfig.ts";
import { listInto, whyUnreadable } from "./listing.ts";
import { eachAtMost } from "./pool.ts";

/** A client for a cluster that answers and knows the caller. Anything less is said in one sentence. */
export async function connect(choice: ClusterChoice): Promise<Api> {
  const api = new Api(loadKubeconfig(choice));
  const reply = await api.send("GET", "/api").catch((error) => {
    throw new InputError(`cannot reach the cluster at ${api.server}: ${oneLine(messageOf(error), 200)}`);
  });
  if (reply.status === 401 || reply.message.includes("system:anonymous")) {
    throw new InputError(`the cluster at ${api.server} does not accept the kubeconfig's credentials`);
  }
  if (reply.body === undefined)
    throw new InputError(`${api.server} is no working apiserver: ${oneLine(reply.message)}`);
  return api;
}

/** Reads every feed once, with the verdicts of a guard that runs there. A feed that cannot be read is a gap. */
export async function listAll(api: Api): Promise<Snapshot> {
  const snapshot = new Snapshot();
  const served = FEEDS.filter((feed) => !feed.external);
  await eachAtMost(6, served, async (feed) => {
    await listInto(snapshot, feed, api).catch((error) => snapshot.markGap(feed, whyUnreadable(feed, error)));
  });
  adoptPublished(snapshot, api.now());
  return snapshot;
}

export async function listCluster(choice: ClusterChoice): Promise<Snapshot> {
  return listAll(await connect(choice));
}
