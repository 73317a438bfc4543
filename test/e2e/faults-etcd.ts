// The test cluster's etcd, through its JSON gateway.
import { type Cluster, HOSTS } from "../cluster/index.ts";
import type { service } from "../manifests.ts";

/** etcd's limit on a transaction. */
const MOST_AT_ONCE = 128;

async function ask(cluster: Cluster, verb: string, request: object) {
  const url = `http://${HOSTS.cp.address}:2379/v3/kv/${verb}`;
  const answer = await cluster.fetch(url, { method: "POST", body: JSON.stringify(request) });
  if (!answer.ok) throw new Error(`etcd refused the ${verb}: ${await answer.text()}`);
  return answer.json();
}

/** Forgets every version but the present one. */
export async function compact(cluster: Cluster): Promise<void> {
  const { header } = await ask(cluster, "range", { key: btoa("none") });
  await ask(cluster, "compaction", { revision: header.revision });
}

/** Stores Services with their addresses, past admission and far faster than the apiserver would create them. */
export async function storeServices(cluster: Cluster, services: ReturnType<typeof service>[]): Promise<void> {
  const entries = services.flatMap((object) => {
    const { namespace, name } = object.metadata;
    const { clusterIP } = object.spec as { clusterIP?: string };
    const labels = {
      "ipaddress.kubernetes.io/ip-family": "IPv4",
      "ipaddress.kubernetes.io/managed-by": "ipallocator.k8s.io",
    };
    const address = {
      apiVersion: "networking.k8s.io/v1",
      kind: "IPAddress",
      metadata: { name: clusterIP, labels },
      spec: { parentRef: { resource: "services", namespace, name } },
    };
    return [
      [`ipaddresses/${clusterIP}`, address],
      [`services/specs/${namespace}/${name}`, object],
    ];
  });
  const puts = entries.map(([key, value]) => ({
    requestPut: { key: btoa(`/registry/${key}`), value: btoa(JSON.stringify(value)) },
  }));
  for (let from = 0; from < puts.length; from += MOST_AT_ONCE) {
    await ask(cluster, "txn", { success: puts.slice(from, from + MOST_AT_ONCE) });
  }
}
