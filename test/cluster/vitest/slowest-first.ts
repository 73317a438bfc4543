import { basename } from "node:path";
import { BaseSequencer, type TestSpecification } from "vitest/node";

/** These wait for minutes by design. A fresh checkout has no timings, and one that started last would end alone. */
const SLOW = [
  "fix-losses",
  "chart-cluster",
  "agreement",
  "canary",
  "probing",
  "faults",
  "what-if",
  "fix",
  "bypass",
  "enforcers",
  "allocation",
  "stopped-backend",
  "gate-whole-apply",
  "chart-control-plane",
  "client",
  "networks",
  "why",
  "monitoring",
  "why-start",
  "one-answer",
  "admission",
  "gitops",
  "package",
  "fleet",
  "gate",
];

export class SlowestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => {
      const place = SLOW.indexOf(basename(moduleId, ".test.ts"));
      return place < 0 ? SLOW.length : place;
    };
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}
