import type { EvaluationContext } from "../engine/evaluation-context.ts";
import type { Candidate } from "../probe/schedule/backend-index.ts";
import { GATE_MAPS, type GateEntry, type GateMap, type UnverifiedEntry, unverifiedEntryOf } from "./entries.ts";

/** The part of the Reachability status that the gate reads. */
export interface Gate extends Record<GateMap, Record<string, string>> {
  unverified?: UnverifiedEntry;
  omitted: number;
}

/** The backends that did not fit into the gate. */
export interface Omissions {
  readonly keys: readonly string[];
  /** How many of them are denied, or were not judged and so may be. */
  readonly denials: number;
}

/** A status patch is in force in about 10 ms at this size. With the probe results, the bytes stay well under etcd's 1.5 MB. */
const MAX_ENTRIES = 1000;
const MAX_BYTES = 500_000;

/** The leader keeps a record of each backend that it has judged. */
const MAX_JUDGED = 3000;

/** Fills the gate's maps up to their limits: denials first, then warnings, each in the order in which they were added. */
export class GateBuilder {
  readonly #waiting: Record<GateMap, [key: string, text: string][]> = { deny: [], warn: [], verified: [] };
  readonly #probedAndVerified: Record<string, string> = {};
  readonly #skipped: string[] = [];
  #added = 0;

  /** Whether one more backend is worth judging. */
  get hasRoom(): boolean {
    return this.#waiting.deny.length < MAX_ENTRIES && this.#added < MAX_JUDGED;
  }

  /** A backend with no entry is unverified, and takes no room. */
  add({ backend: { key }, role }: Candidate, entry: GateEntry | undefined): void {
    this.#added++;
    // These are short and few, and no number of denials should make a working backend unverified.
    if (entry?.map === "verified" && role !== "unprobed") this.#probedAndVerified[key] = entry.text;
    else if (entry) this.#waiting[entry.map].push([key, entry.text]);
  }

  /** Notes a backend that was not judged. */
  skip(key: string): void {
    this.#skipped.push(key);
  }

  build(context: EvaluationContext): { gate: Gate; omissions: Omissions } {
    const maps: Record<GateMap, Record<string, string>> = { deny: {}, warn: {}, verified: this.#probedAndVerified };
    const keys = [...this.#skipped];
    let [entries, bytes, denials] = [0, 0, keys.length];
    for (const map of GATE_MAPS) {
      for (const [key, text] of this.#waiting[map]) {
        entries++;
        bytes += key.length + text.length;
        if (entries <= MAX_ENTRIES && bytes <= MAX_BYTES) {
          maps[map][key] = text;
        } else {
          keys.push(key);
          if (map === "deny") denials++;
        }
      }
    }
    return {
      gate: { ...maps, unverified: unverifiedEntryOf(context), omitted: keys.length },
      omissions: { keys, denials },
    };
  }
}
