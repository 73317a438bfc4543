import type { Backup, WebhookEntry } from "./backup.ts";
import type { Destination } from "./create.ts";
import { withSavedDependents } from "./dependents.ts";
import { keyOfSaved, type MovingService, type SavedService } from "./saved-service.ts";

export interface Move extends Destination {
  readonly saved: SavedService;
  /** Set if an earlier run stopped in the middle of this Service. */
  readonly interrupted?: MovingService | undefined;
  /** `moved`: it stays where it is, and at most needs back what an interrupted run took from it. */
  readonly progress: "pending" | "deleted" | "moved";
  /** The webhooks, conversions and APIServices that it is the backend of. */
  readonly backendOf: readonly string[];
}

export interface WebhookChange extends WebhookEntry {
  readonly failurePolicy: "Fail" | "Ignore";
  /** The writes that the webhook is called for: "every write to widgets.example.com". */
  readonly writes?: string | undefined;
}

/** Something that the repair leaves to a person, with why and what to do. */
export interface Note {
  readonly subject: string;
  readonly text: string;
}

export function noteOn(saved: SavedService, text: string): Note {
  return { subject: `Service ${keyOfSaved(saved)} (${saved.service.spec.clusterIPs.join(", ")})`, text };
}

export interface Plan {
  /** How to make the allocated and the routed range agree. */
  readonly lastingFixes: readonly Note[];
  readonly webhooks: readonly WebhookChange[];
  /** In the order in which they are made. */
  readonly moves: readonly Move[];
  readonly left: readonly Note[];
  readonly unknown: readonly Note[];
}

/** Whether carrying out the plan would do more than check what an earlier run did. */
export function hasWork({ webhooks, moves }: Plan): boolean {
  return webhooks.length > 0 || moves.some(({ progress }) => progress !== "moved");
}

/** What an earlier run may have left half done of this Service. Release 0.2 recorded nothing, so it may be any. */
export function interruptedIn({ state, moving }: Backup, saved: SavedService): MovingService | undefined {
  if (moving && keyOfSaved(moving) === keyOfSaved(saved)) return moving;
  return state ? undefined : withSavedDependents(saved);
}

/** Makes whole a Service that an earlier run had begun, and that is not to be moved after all. */
export function staying(interrupted: MovingService, exists: boolean): Move {
  const { clusterIPs } = interrupted.service.spec;
  const progress = exists ? "moved" : "deleted";
  return { saved: interrupted, interrupted, clusterIPs, isReturn: true, progress, backendOf: [] };
}

/** The backup records one move at a time, so the one that it holds comes first. Then what is deleted. */
export function byUrgency(backup: Backup | undefined): (a: Move, b: Move) => number {
  const urgency = ({ interrupted, progress, backendOf }: Move): number => {
    if (interrupted && interrupted === backup?.moving) return 3;
    // A dead webhook may refuse the other moves.
    return progress === "deleted" ? 2 : Math.min(1, backendOf.length);
  };
  return (a, b) => urgency(b) - urgency(a);
}

export function backupFor({ moves, webhooks }: Plan, cluster: string): Backup {
  return {
    cluster,
    state: "started",
    services: moves.map(({ saved }) => saved),
    webhooks: webhooks.map(({ kind, configuration, webhook }) => ({ kind, configuration, webhook, isRecorded: true })),
  };
}
