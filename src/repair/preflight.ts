// A Service is deleted only after the apiserver has shown that it would accept each write that brings it back.
import { type Api, ApiError, type ApiResponse, hasStatus } from "../client/api.ts";
import { messageOf } from "../util/text/printable.ts";
import {
  type Destination,
  FIELD_MANAGER,
  isAboutNodePort,
  manifestOf,
  nodePortsOf,
  withoutNodePorts,
} from "./create.ts";
import { findDependents, orphan } from "./dependents.ts";
import type { Move } from "./plan.ts";
import { WRITE_TIMEOUT_MS } from "./retry.ts";
import {
  asNew,
  collectionOf,
  type MovingService,
  type Plural,
  pathOf,
  type SavedService,
  type WholeObject,
  type WholeService,
} from "./saved-service.ts";

/** Why one Service is left as it is. The others can still be moved. */
export class NotMovable extends Error {
  constructor(reason: string) {
    super(`It is left unchanged, because ${reason}`);
  }
}

function tryCreate(api: Api, plural: Plural, body: WholeObject): Promise<ApiResponse> {
  const query = { dryRun: "All", fieldManager: FIELD_MANAGER };
  return api.send("POST", collectionOf(plural, body), { body, query, timeout: WRITE_TIMEOUT_MS });
}

function expectAdmitted(reply: ApiResponse, failure: string): void {
  // Storage comes after admission, so "already exists" shows that a create was admitted.
  if (reply.status < 300 || (reply.status === 409 && reply.message.endsWith("already exists"))) return;
  throw new NotMovable(`a dry run shows that ${failure}: ${reply.message}`);
}

/** Throws if something could not be created again, as when RBAC, a policy, a webhook or a quota refuses it. */
export async function checkCreates(api: Api, saved: SavedService, destination: Destination): Promise<void> {
  const manifest = manifestOf(saved.service, destination);
  const asItIs = await tryCreate(api, "services", manifest);
  // The Service still holds its node ports, which may end the request before any policy has seen it.
  const reply = isAboutNodePort(asItIs.message) ? await tryCreate(api, "services", withoutNodePorts(manifest)) : asItIs;
  expectAdmitted(reply, "it could not be created again");
  // The apiserver deletes a Service's Endpoints with it. Its EndpointSlices are kept.
  if (saved.endpoints) {
    expectAdmitted(
      await tryCreate(api, "endpoints", asNew(saved.endpoints)),
      "its Endpoints could not be created again",
    );
  }
}

/**
 * Only a real create compares a node port with --service-node-port-range, which may have changed. These cannot succeed:
 * the name is taken, and the session affinity is invalid. The apiserver looks at both after the node port.
 */
async function checkNodePorts(api: Api, service: WholeService): Promise<void> {
  const { name, namespace, labels = {} } = service.metadata;
  for (const nodePort of new Set(nodePortsOf(service))) {
    const spec = { type: "NodePort", sessionAffinity: "Invalid", ports: [{ port: nodePort, nodePort }] };
    const body = { metadata: { name, namespace, labels }, spec };
    // A dry run sees a port as allocated only if it is in the range, and if this apiserver knows of it.
    if (isAboutNodePort((await tryCreate(api, "services", body)).message)) continue;
    const { message } = await api.send("POST", collectionOf("services", service), { body, timeout: WRITE_TIMEOUT_MS });
    if (message.includes("not in the valid range")) throw new NotMovable(`it could not be created again: ${message}`);
  }
}

/** Returns the Service with its dependents, or throws `NotMovable`. */
export async function preflight(api: Api, live: SavedService, move: Move): Promise<MovingService> {
  const { service } = live;
  await checkCreates(api, live, move);
  const update = { body: {}, query: { dryRun: "All" }, timeout: WRITE_TIMEOUT_MS };
  expectAdmitted(await api.send("PATCH", pathOf("services", service), update), "it could not be updated");
  await checkNodePorts(api, service);

  const { dependents, failures } = await findDependents(api, service);
  // A kind that this very Service converts may be listable only after the move.
  const failure = failures.find(({ name, error }) => !move.backendOf.includes(name) || hasStatus(error, 401, 403));
  if (failure) {
    throw new NotMovable(`it may own ${failure.name}, which could not be listed: ${messageOf(failure.error)}`);
  }
  for (const dependent of dependents) {
    await orphan(api, service, dependent, "All").catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      throw new NotMovable(`a dry run shows that what it owns could not be handed over: ${error.message}`);
    });
  }
  return { ...live, dependents };
}
