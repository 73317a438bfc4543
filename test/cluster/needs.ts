import { missingPrograms } from "./programs/path.ts";
import { isRoot, seal } from "./sandbox/seal.ts";

/** What a test or a demo may need of the machine. "conda" is for `condaProgram` and for controllers. */
export type Need = "sealed" | "nodes" | "conda" | `program:${string}`;

/** Why this machine cannot meet the needs, and what would help; undefined if it can. */
export function unmet(needs: Need[]): string | undefined {
  const reasons = new Set(needs.map(whyNot).filter(Boolean));
  return reasons.size > 0 ? [...reasons].join("; ") : undefined;
}

function whyNot(need: Need): string | undefined {
  if (need === "conda") return missingPrograms(["micromamba"]);
  if (need === "sealed") {
    const sealing = seal();
    return sealing.possible ? undefined : sealing.reason;
  }
  if (need === "nodes") {
    if (!isRoot()) return "nodes need root";
    return whyNot("sealed") ?? missingPrograms(["containerd", "ctr", "runc", "conntrack", "micromamba"]);
  }
  return missingPrograms([need.slice("program:".length)]);
}
