import type { Posture } from "../../engine/posture.ts";
import type { Report } from "../report.ts";

/** What a command found of one of several clusters. */
export interface ClusterResult {
  readonly context: string;
  /** What the command would exit with on this cluster alone. */
  readonly status: number;
  readonly report?: Report | undefined;
  /** Only in `doctor`'s report. */
  readonly posture?: Posture | undefined;
  /** Why it could not be read, or not enough of it. */
  readonly error?: string | undefined;
}

export interface Fleet {
  readonly command: "doctor" | "what-if upgrade";
  readonly results: readonly ClusterResult[];
}
