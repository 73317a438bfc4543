import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cacheFolder } from "../../cluster/programs/cache.ts";
import { envtestArchive, installEnvtest } from "../../cluster/programs/envtest.ts";
import { VERSIONS } from "../../cluster/programs/versions.ts";
import { scratch, writePrograms } from "./scratch.ts";

/** Serves an archive laid out like the official ones, behind a redirect as GitHub does. */
async function serveArchive() {
  const folder = scratch();
  writePrograms(join(folder, "controller-tools/envtest"), "1.34.1");
  const bytes = execFileSync("tar", ["-czf", "-", "-C", folder, "controller-tools"]);
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    if (request.url === "/release") response.writeHead(302, { location: "/asset" }).end();
    else if (request.url === "/asset") response.end(bytes);
    else response.writeHead(404).end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const origin = `http://127.0.0.1:${server.address().port}`;
  return { origin, url: `${origin}/release`, sha512: createHash("sha512").update(bytes).digest("hex"), requests };
}

test("unpacks an archive with the right sum, and downloads it only once", async () => {
  const archive = await serveArchive();
  const folder = await installEnvtest(archive);
  expect(execFileSync(join(folder, "kube-apiserver"), { encoding: "utf8" })).toBe("Kubernetes v1.34.1\n");
  expect(await installEnvtest(archive)).toBe(folder);
  expect(archive.requests).toEqual(["/release", "/asset"]);
});

test("keeps nothing of an archive with another sum", async () => {
  const { url, sha512 } = await serveArchive();
  const pinned = "0".repeat(128);
  await expect(installEnvtest({ url, sha512: pinned })).rejects.toThrow(
    `${url} has the SHA-512 ${sha512}, not the pinned ${pinned}`,
  );
  expect(readdirSync(cacheFolder())).toEqual([]);
});

test("names the address that it cannot download", async () => {
  const { origin, sha512 } = await serveArchive();
  const url = `${origin}/gone`;
  await expect(installEnvtest({ url, sha512 })).rejects.toThrow(`cannot download ${url}: HTTP 404`);
});

test("takes the pinned patch release of the minor version", () => {
  expect(envtestArchive("1.34.3", "darwin-arm64").url).toBe(
    "https://github.com/kubernetes-sigs/controller-tools/releases/download/envtest-v1.34.1/envtest-v1.34.1-darwin-arm64.tar.gz",
  );
});

test.each(Object.values(VERSIONS))("has a sum of %s for Linux and macOS on both processors", (version) => {
  for (const platform of ["linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64"]) {
    expect(envtestArchive(version, platform).sha512).toMatch(/^[0-9a-f]{128}$/);
  }
});
