import { type Api, hasStatus } from "../../client/api.ts";
import { fields, flag, list, number, text, textOrEmpty, texts, withDefault } from "../../util/decode.ts";
import { NODE_PAIRS_LABEL, NODE_PAIRS_NAMESPACE } from "./manifests.ts";

const PODS_PATH = `/api/v1/namespaces/${NODE_PAIRS_NAMESPACE}/pods`;
const EVENTS_PATH = `/api/v1/namespaces/${NODE_PAIRS_NAMESPACE}/events`;

export const REMOVE_COMMAND = `kubectl delete pods -n ${NODE_PAIRS_NAMESPACE} -l ${NODE_PAIRS_LABEL}`;

const readPod = fields({
  metadata: fields({ name: textOrEmpty }),
  status: fields({
    phase: text,
    reason: text,
    podIP: text,
    containerStatuses: list(fields({ name: text, ready: flag, state: fields({ waiting: fields({ reason: text }) }) })),
  }),
});
export type NodePairPod = ReturnType<typeof readPod>;

const readEvent = fields({
  involvedObject: fields({ name: text, fieldPath: text }),
  message: textOrEmpty,
  count: withDefault(number, 1),
});
export type ProbeEvent = ReturnType<typeof readEvent>;

const readNodeImages = fields({ status: fields({ images: list(fields({ names: texts })) }) });

/** The API calls of one mesh test. */
export class NodePairPods {
  readonly #api: Api;
  readonly #creations: Promise<unknown>[] = [];

  constructor(api: Api) {
    this.#api = api;
  }

  /** The name of the node's own pause image, if it is among those that the node reports. */
  async pauseImageOf(node: string): Promise<string | undefined> {
    const { status } = readNodeImages(await this.#api.call("GET", `/api/v1/nodes/${node}`));
    return status.images.flatMap(({ names }) => names).find((name) => /(^|[/-])pause(-\w+)?[:@]/.test(name));
  }

  /** Returns the new pod's name. */
  async create(body: object): Promise<string> {
    const creation = this.#api.call("POST", PODS_PATH, { body });
    this.#creations.push(creation);
    return readPod(await creation).metadata.name;
  }

  async list({ cleansUp = false } = {}): Promise<Map<string, NodePairPod>> {
    const reply = await this.#api.call("GET", PODS_PATH, { query: { labelSelector: NODE_PAIRS_LABEL }, cleansUp });
    return new Map(fields({ items: list(readPod) })(reply).items.map((pod) => [pod.metadata.name, pod]));
  }

  async probeEvents(): Promise<readonly ProbeEvent[]> {
    const reply = await this.#api.call("GET", EVENTS_PATH, { query: { fieldSelector: "reason=Unhealthy" } });
    return fields({ items: list(readEvent) })(reply).items;
  }

  /** Deletes the pods of this run, those still being created too, and any that an earlier run left. */
  async removeAll(): Promise<void> {
    const created = (await Promise.allSettled(this.#creations)).some(({ status }) => status === "fulfilled");
    const remove = (name: string): Promise<unknown> =>
      this.#api
        .call("DELETE", `${PODS_PATH}/${name}`, { query: { gracePeriodSeconds: 0 }, cleansUp: true })
        .catch((error) => {
          if (!hasStatus(error, 404)) throw error;
        });
    try {
      await Promise.all([...(await this.list({ cleansUp: true })).keys()].map(remove));
    } catch (error) {
      if (created || !hasStatus(error, 403)) throw error;
    }
  }
}
