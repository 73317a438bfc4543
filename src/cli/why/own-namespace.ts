import type { Api } from "../../client/api.ts";
import { pathOf } from "../../client/listing.ts";
import { readError } from "../../evidence/error-text.ts";
import { events, lastSeen } from "../../kube/events.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { MINIMAL_OBJECTS, PROBE_NAME } from "../../probe/calls/minimal-objects.ts";
import type { OwnNamespace } from "../../report/own-namespace.ts";
import { anything, fields, list, textOrEmpty } from "../../util/decode.ts";
import { type FileObject, tryObjects } from "./try-file.ts";

// What a user can find out who may write to one namespace, but may not read webhook configurations.

const MAX_EVENTS = 500;

/** The kinds that webhooks most often select, and that the `edit` role may create. */
const PLAIN_OBJECTS: readonly FileObject[] = (
  [
    ["v1", "ConfigMap", "configmaps"],
    ["v1", "Pod", "pods"],
    ["v1", "Service", "services"],
    ["v1", "Secret", "secrets"],
    ["apps/v1", "Deployment", "deployments.apps"],
    ["networking.k8s.io/v1", "Ingress", "ingresses.networking.k8s.io"],
  ] as const
).map(([apiVersion, kind, resource]) => ({
  apiVersion,
  kind,
  metadata: { name: PROBE_NAME, namespace: undefined, labels: {} },
  body: { apiVersion, kind, metadata: { name: PROBE_NAME }, ...MINIMAL_OBJECTS.get(resource) },
}));

/** Tries plain objects as dry runs, and reads the Events of controllers that could not create a pod. */
export async function lookInOwnNamespace(live: {
  readonly api: Api;
  readonly cluster: ClusterView;
  readonly namespace: string | undefined;
}): Promise<OwnNamespace> {
  const { api, namespace = "default" } = live;
  const [attempts, recorded] = await Promise.all([
    tryObjects(PLAIN_OBJECTS, live),
    readEvents(api, namespace).catch(() => undefined),
  ]);
  const dryRuns = attempts.map(({ error }, index) => ({
    kind: PLAIN_OBJECTS[index]?.kind ?? "",
    passed: error === undefined,
    errors: readError(error ?? ""),
  }));
  return { namespace, now: api.now(), dryRuns, events: recorded };
}

async function readEvents(api: Api, namespace: string): Promise<OwnNamespace["events"]> {
  const query = { fieldSelector: "reason=FailedCreate", limit: MAX_EVENTS };
  const { items } = fields({ items: list(anything) })(await api.call("GET", pathOf(events, namespace), { query }));
  return items.map((item) => {
    const event = events.read(item);
    const { kind, name } = event.involvedObject;
    const errors = readError(fields({ message: textOrEmpty })(item).message);
    return { object: `${kind} ${name}`, time: lastSeen(event), errors };
  });
}
