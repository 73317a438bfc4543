import pMap from "p-map";
import type { Api } from "../client/api.ts";
import type { ClusterView } from "../kube/resource.ts";
import type { Backup } from "./backup.ts";
import { isUnfinished } from "./create.ts";
import { obstacleAt, obstacleTo } from "./obstacles.ts";
import { byUrgency, interruptedIn, type Move, type Note, noteOn, type Plan, staying } from "./plan.ts";
import { keyOfSaved, type SavedService, saveService } from "./saved-service.ts";

const MAX_CONCURRENT_READS = 8;

const DELETED_SINCE = "Someone else has deleted it since the last undo, so it is not created again.";

async function moveBack(api: Api, backup: Backup, original: SavedService, last: SavedService): Promise<Move> {
  const live = await saveService(api, original.service);
  const begun = interruptedIn(backup, last);
  const isRecorded = begun !== undefined && begun === backup.moving;
  const interrupted = live || isRecorded ? begun : undefined;
  const { clusterIPs } = original.service.spec;
  const move = { interrupted, clusterIPs, isReturn: true, backendOf: [] };
  if (!live || (isRecorded && live.service.metadata.deletionTimestamp)) {
    return { ...move, saved: interrupted ?? last, progress: "deleted" };
  }
  const isBack = live.service.spec.clusterIPs?.join() === clusterIPs.join();
  return { ...move, saved: live, progress: isBack ? "moved" : "pending" };
}

/**
 * Plans to give each Service in the backup its old addresses again. Whatever else was changed in it since then stays.
 * `unfinished` is the file in which an undo of release 0.2 saved the Services, if that undo did not finish.
 */
export async function planUndo(
  api: Api,
  cluster: ClusterView,
  backup: Backup,
  unfinished: Backup | undefined,
): Promise<Plan> {
  const newer = new Map(unfinished?.services.map((saved) => [keyOfSaved(saved), saved]));
  const left: Note[] = [];
  const obstacleOf = async ({ saved, interrupted, clusterIPs, progress }: Move): Promise<string | undefined> => {
    if (progress === "moved") return undefined;
    if (progress === "deleted" && !interrupted && backup.state === "undone") return DELETED_SINCE;
    const taken = obstacleAt(clusterIPs, saved, cluster);
    if (taken || progress === "deleted") return taken;
    // Going back deletes the Service too, and that may have become unsafe since it was moved.
    const { service } = interrupted && isUnfinished(saved.service) ? interrupted : saved;
    return obstacleTo(api, service, cluster, []);
  };
  const planMove = async (original: SavedService): Promise<Move[]> => {
    const move = await moveBack(api, backup, original, newer.get(keyOfSaved(original)) ?? original);
    const obstacle = await obstacleOf(move);
    if (!obstacle) return [move];
    left.push(noteOn(move.saved, obstacle));
    return move.interrupted ? [staying(move.interrupted, move.progress !== "deleted")] : [];
  };
  const moves = await pMap(backup.services.toReversed(), planMove, { concurrency: MAX_CONCURRENT_READS });
  return {
    lastingFixes: [],
    webhooks: backup.webhooks.map((entry) => ({ ...entry, failurePolicy: "Fail" })),
    moves: moves.flat().sort(byUrgency(backup)),
    left,
    unknown: [],
  };
}
