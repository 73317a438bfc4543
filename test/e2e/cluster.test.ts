import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, readlinkSync, rmSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type Cluster, eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";

/** The command lines, on the whole machine, that mention a cluster's folder. */
function processesOf(dir: string) {
  return readdirSync("/proc")
    .filter((entry) => /^\d+$/.test(entry))
    .flatMap((pid) => {
      try {
        return readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ");
      } catch {
        return [];
      }
    })
    .filter((line) => line.includes(dir));
}

describeWith(["sealed"], "the test cluster", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster();
  });
  afterAll(() => cluster?.stop());

  const ip = async (host, ...args) => JSON.parse((await cluster.run("ip", ["-json", ...args], { host })).stdout);

  test("has no route out", async () => {
    const { stdout } = await cluster.run("readlink", ["/proc/self/ns/net"]);
    expect(stdout).toMatch(/^net:/);
    expect(stdout.trim()).not.toBe(readlinkSync("/proc/self/ns/net"));
    expect(await ip("cp", "route", "show", "default")).toMatchObject([{ gateway: "192.168.1.1" }]);
    expect(await ip("router", "route", "show", "default")).toMatchObject([{ type: "blackhole" }]);
    const links = await ip("router", "link", "show", "up");
    expect(links.map((link) => link.ifname).sort()).toEqual(["lo", "to-cp", "to-w1", "to-w2"]);
  });

  test("signals reach the program itself, on any host", async () => {
    const script = "process.on('SIGINT', () => process.exit(7)); console.log('up'); setInterval(() => {}, 1000)";
    const child = cluster.spawn("node", ["-e", script], { host: "w1" });
    await eventually(() => child.stdout === "up\n");
    child.kill("SIGINT");
    expect(await child.exited).toMatchObject({ code: 7 });
  });

  test("leaves no process after stop, not even one that detached itself", async () => {
    await cluster.run("sh", ["-c", `setsid node -e 'setInterval(() => {}, 1000)' "$0" >/dev/null 2>&1 &`, cluster.dir]);
    await eventually(() => processesOf(cluster.dir).some((line) => line.startsWith("node -e")));
    await cluster.stop();
    expect(processesOf(cluster.dir)).toEqual([]);
  });

  test("leaves no process when its caller is killed", async () => {
    const script = "import { startCluster } from './test/cluster/index.ts'; console.log((await startCluster()).dir)";
    const caller = spawn(process.execPath, ["--import", "tsx", "--input-type=module", "-e", script], {
      stdio: ["ignore", "pipe", "inherit"],
    });
    onTestFinished(() => void caller.kill("SIGKILL"));
    const dir = String(await once(caller.stdout, "data")).trim();
    expect(processesOf(dir)).toContainEqual(expect.stringMatching(/^kube-apiserver /));
    caller.kill("SIGKILL");
    await eventually(() => expect(processesOf(dir)).toEqual([]));
    rmSync(dir, { recursive: true });
  });
});
