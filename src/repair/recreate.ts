// A ClusterIP cannot be changed, so a Service is moved by deleting it and creating it again. The backup holds it from
// before the first write until after the last, and every step can be repeated. So a killed run can be taken up.
import { setTimeout as sleep } from "node:timers/promises";
import { type Api, hasStatus } from "../client/api.ts";
import { keyOf } from "../kube/metadata.ts";
import { messageOf } from "../util/text/printable.ts";
import { type Client, complete, create, isUnfinished, nodePortsOf, withoutNodePorts } from "./create.ts";
import { nameOfDependent, orphan, withSavedDependents } from "./dependents.ts";
import type { Move } from "./plan.ts";
import { checkCreates, NotMovable, preflight } from "./preflight.ts";
import { isTransient, retrying, WRITE_TIMEOUT_MS } from "./retry.ts";
import {
  getIfExists,
  isUnedited,
  type MovingService,
  pathOf,
  saveService,
  type WholeService,
} from "./saved-service.ts";

/** The garbage collector usually takes a few milliseconds. */
const ORPHANING_MS = 2000;
const POLL_INTERVAL_MS = 25;

const EDITED = "someone has edited it since the backup was written.";

/** A move that went wrong. Its message says what has become of the Service. */
export class MoveError extends Error {}

export interface Run {
  readonly api: Api;
  /** Stores in the backup which Service is in the middle of its move, if any. */
  record(moving: MovingService | undefined): void;
  onProgress(line: string): void;
}

type Mover = Run & Client;

/** Waits out a delete that has begun. Returns the Service of that name, if there still is one. */
function afterDelete({ api, retry }: Mover, service: WholeService): Promise<WholeService | undefined> {
  const deadline = Date.now() + ORPHANING_MS;
  return retry(`see Service ${keyOf(service)} deleted`, async () => {
    for (; ; await sleep(POLL_INTERVAL_MS)) {
      const found = await getIfExists<WholeService>(api, "services", service);
      if (!found?.metadata.deletionTimestamp) return found;
      if (Date.now() < deadline) continue;
      const { resourceVersion, finalizers = [] } = found.metadata;
      if (finalizers.join() !== "orphan") throw new Error(`it has the finalizers ${finalizers.join(", ")}`);
      // The garbage collector is down or stuck. The known dependents are safe without it.
      const body = { metadata: { resourceVersion, finalizers: null } };
      await api.call("PATCH", pathOf("services", found), { body, timeout: WRITE_TIMEOUT_MS });
    }
  });
}

/** Deletes the Service unless it has changed since it was read. Returns why not, if it did not. */
async function remove(mover: Mover, { service, dependents }: MovingService): Promise<string | undefined> {
  const { api, retry } = mover;
  // The garbage collector can orphan only what its cache holds, and it learns of a new kind up to 30 s late.
  for (const dependent of dependents) {
    await retry(`orphan ${nameOfDependent(dependent)}`, () => orphan(api, service, dependent));
  }
  const { uid, resourceVersion } = service.metadata;
  // `Orphan` also keeps what came to be owned after the search.
  const body = { preconditions: { uid, resourceVersion }, propagationPolicy: "Orphan" };
  const attempt = async (): Promise<unknown> => {
    try {
      await api.call("DELETE", pathOf("services", service), { body, timeout: WRITE_TIMEOUT_MS });
    } catch (error) {
      // A webhook that fails has refused.
      if (!isTransient(error) || messageOf(error).includes("failed calling webhook")) return error;
      // A delete whose answer was lost may have happened, or may yet.
      const found = await getIfExists(api, "services", service);
      if (found && found.metadata.uid === uid && !found.metadata.deletionTimestamp) throw error;
    }
    return undefined;
  };
  const refusal = await retry(`delete Service ${keyOf(service)}`, attempt);
  if ((await afterDelete(mover, service))?.metadata.uid !== uid) return undefined;
  return hasStatus(refusal, 409) ? EDITED : `it could not be deleted: ${messageOf(refusal)}`;
}

async function finish(mover: Mover, moving: MovingService, service: WholeService): Promise<void> {
  await complete(mover, moving, service);
  mover.record(undefined);
}

async function putBack(mover: Mover, moving: MovingService, refusal: unknown): Promise<never> {
  const { service } = moving;
  const why = `it could not be created at its new address: ${messageOf(refusal)}`;
  const back = { clusterIPs: service.spec.clusterIPs, isReturn: true };
  const created = await create(mover, service, back)
    // No dry run could show a policy its node ports in a create. They have passed in an update.
    .catch((error) =>
      nodePortsOf(service).length > 0 ? create(mover, withoutNodePorts(service), back) : Promise.reject(error),
    )
    .catch((error) => {
      throw new MoveError(`It is DELETED. First ${why}. Then it could not be put back: ${messageOf(error)}`);
    });
  await finish(mover, moving, created);
  throw new MoveError(`It was put back as it was, because ${why}`);
}

async function createAgain(mover: Mover, moving: MovingService, move: Move): Promise<WholeService> {
  const created = await create(mover, moving.service, move).catch((error) => putBack(mover, moving, error));
  await finish(mover, moving, created);
  if (isUnfinished(created)) return created;
  throw new MoveError(`Something else created it again first, at ${created.spec.clusterIPs?.join(", ")}.`);
}

/** Carries out a move from whatever point an earlier run reached. Returns the Service if it had to create it. */
export async function moveService(run: Run, move: Move): Promise<WholeService | undefined> {
  const { api, record } = run;
  const { saved, interrupted, progress } = move;
  const mover = { ...run, retry: retrying(run.onProgress) };
  const found = interrupted
    ? await afterDelete(mover, saved.service)
    : await getIfExists<WholeService>(api, "services", saved.service);
  if (!found && progress === "deleted") {
    if (!interrupted) await checkCreates(api, saved, move);
    const moving = interrupted ?? withSavedDependents(saved);
    record(moving);
    return createAgain(mover, moving, move);
  }
  if (found && interrupted) await finish(mover, interrupted, found);
  if (progress === "moved" && found) return undefined;

  const live = await saveService(api, saved.service);
  if (!live) throw new MoveError("It was deleted after the plan was made.");
  // A Service that was half made when the plan read it has just been changed, by this run.
  if (!isUnfinished(saved.service) && !isUnedited(saved, live)) throw new NotMovable(EDITED);
  const moving = await preflight(api, live, move);
  record(moving);
  const refusal = await remove(mover, moving);
  if (!refusal) return createAgain(mover, moving, move);
  await finish(mover, moving, live.service);
  throw new NotMovable(refusal);
}
