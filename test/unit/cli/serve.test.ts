import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { freePort } from "../../cluster/index.ts";
import { GOOD } from "../../e2e/backends.ts";
import { MAIN, OFFLINE } from "./reachguard.ts";

// V8 only complains of a flag that it has dropped, and the heap would then grow unnoticed.
test("V8 knows the flags that serve sets at its start", async () => {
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
  expect(output.split("\n").filter((line) => line && !line.startsWith("{"))).toEqual([]);
});
