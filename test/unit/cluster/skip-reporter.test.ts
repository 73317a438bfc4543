import { spawnSync } from "node:child_process";
import { symlinkSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { scratch } from "./scratch.ts";

const source = (file) => JSON.stringify(resolve("test/cluster/vitest", file));

test.each([
  { CI: "", status: 0 },
  { CI: "true", status: 1 },
])("with CI=$CI, a run names the test that it skipped and exits with $status", ({ CI, status }) => {
  const cwd = scratch();
  symlinkSync(resolve("node_modules"), join(cwd, "node_modules"));
  writeFileSync(
    join(cwd, "vitest.config.mjs"),
    `import { reportSkips } from ${source("skip-reporter.ts")};
     export default { plugins: [reportSkips], cacheDir: "cache" };`,
  );
  writeFileSync(
    join(cwd, "a.test.mjs"),
    `import { test } from "vitest";
     import { describeWith } from ${source("describe-with.ts")};
     describeWith(["program:sh"], "with a shell", () => test("runs", () => {}));
     describeWith(["program:no-such-tool"], "with a tool", () => test("waits", () => {}));`,
  );
  const run = spawnSync(process.execPath, [resolve("node_modules/vitest/vitest.mjs"), "run", "--reporter=dot"], {
    cwd,
    encoding: "utf8",
    env: { PATH: process.env.PATH, CI },
  });
  expect(run.stderr).toContain("Skipped tests:\n  a.test.mjs > with a tool [skipped: install no-such-tool] > waits\n");
  expect(run.status).toBe(status);
});
