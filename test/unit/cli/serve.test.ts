import { spawn } from "node:child_process";
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { constants, getPriority, tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../cluster/index.ts";
import { GOOD } from "../../e2e/backends.ts";
import { MAIN, OFFLINE } from "./reachguard.ts";

test.runIf(process.platform === "linux")("V8's four threads give way to the one that answers reviews", async () => {
  const dir = mkdtempSync(join(tmpdir(), "serve-"));
  const pem = join(dir, "tls.pem");
  writeFileSync(pem, `${GOOD.env.CERT}\n${GOOD.env.KEY}`);
  const flags = ["--bind=127.0.0.1", `--port=${await freePort()}`, `--tls-cert=${pem}`, `--tls-key=${pem}`];
  const child = spawn(process.execPath, [MAIN, "serve", "--state=examples/3-cert-manager/cluster.json", ...flags], {
    env: OFFLINE,
  });
  onTestFinished(() => {
    child.kill("SIGKILL");
    rmSync(dir, { recursive: true });
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  await expect.poll(() => output, { timeout: 20_000 }).toContain("listening");

  const helpers = readdirSync(`/proc/${child.pid}/task`)
    .map(Number)
    .filter((id) => id !== child.pid);
  const lowered = Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL);
  expect(helpers.filter((id) => getPriority(id) === lowered).length).toBeGreaterThanOrEqual(4);
  expect(getPriority(child.pid)).toBe(getPriority());
});
