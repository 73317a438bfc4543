import { defineConfig } from "vitest/config";
import { reportSkips } from "./test/cluster/vitest/skip-reporter.ts";
import { SlowestFirst } from "./test/cluster/vitest/slowest-first.ts";

/** It stages packet loss and a small MTU, which cannot be told from the delays of a busy machine. So it runs alone. */
const NEEDS_QUIET = "test/e2e/doctor.test.ts";

const ON_CLUSTERS = {
  globalSetup: "test/cluster/vitest/setup-clusters.ts",
  // Kubernetes' programs spend less of the CPU on collecting garbage, and take half as much memory again.
  env: { GOGC: "400" },
  testTimeout: 420_000,
  hookTimeout: 300_000,
};

export default defineConfig({
  test: {
    globalSetup: "test/cluster/vitest/setup-build.ts",
    sequence: { sequencer: SlowestFirst },
    projects: [
      {
        plugins: [reportSkips],
        // No test mocks a module, so the files can share their imports.
        test: { name: "unit", include: ["test/unit/**/*.test.ts"], testTimeout: 30_000, isolate: false, maxWorkers: 2 },
      },
      {
        plugins: [reportSkips],
        test: {
          ...ON_CLUSTERS,
          name: "e2e",
          include: ["test/e2e/**/*.test.ts"],
          exclude: [NEEDS_QUIET],
          // These files mostly wait, so more of them run at once than a small machine has cores.
          maxWorkers: 4,
          sequence: { groupOrder: 1 },
        },
      },
      {
        plugins: [reportSkips],
        test: { ...ON_CLUSTERS, name: "e2e-alone", include: [NEEDS_QUIET], sequence: { groupOrder: 2 } },
      },
    ],
  },
});
