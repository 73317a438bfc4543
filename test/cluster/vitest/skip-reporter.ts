import type { Plugin } from "vitest/config";
import type { Reporter, TestModule, Vitest } from "vitest/node";

/** Names every skipped test at the end of the run. With CI=true, one is enough to fail it. */
class SkipReporter implements Reporter {
  #vitest: Vitest | undefined;

  onInit(vitest: Vitest): void {
    this.#vitest = vitest;
  }

  onTestRunEnd(modules: readonly TestModule[]): void {
    // A name filter skips tests too, and so does a hook that fails. Both explain themselves.
    if (this.#vitest?.config.testNamePattern) return;
    const lines = modules.flatMap((module) =>
      [...module.children.allTests("skipped")]
        .filter((test) => module.ok() || test.options.mode !== "run")
        .map((test) => `  ${module.relativeModuleId} > ${test.fullName}`),
    );
    if (lines.length === 0) return;
    console.error(["Skipped tests:", ...lines].join("\n"));
    if (process.env.CI === "true") {
      console.error("With CI=true, a skipped test fails the run.");
      process.exitCode = 1;
    }
  }
}

/** A plugin for each project. A reporter that is only named in the configuration gives way to `--reporter`. */
export const reportSkips: Plugin = {
  name: "report-skips",
  configureVitest({ vitest: { config } }) {
    if (!config.reporters.some((reporter) => reporter instanceof SkipReporter))
      config.reporters.push(new SkipReporter());
  },
};
