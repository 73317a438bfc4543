// The files of a release, and the package as users get it, installed far from this checkout.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { request } from "node:https";
import { tmpdir } from "node:os";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { load } from "js-yaml";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { issue } from "../../src/admission/certificates/issue.ts";
import { type Cluster, condaProgram, eventually, freePort, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, MISMATCHED, service, webhook } from "../manifests.ts";

const scratch = mkdtempSync(join(tmpdir(), "reachguard-package-"));
const source = join(scratch, "source");
const released = join(scratch, "released");
const VERSION = manifest.version;
const releasedFile = (suffix: string) => join(released, `kube-reachguard-${VERSION}${suffix}`);
const ARCHITECTURES = ["amd64", "arm64"];
const AMD64_ONLY = `oci-archive:${scratch}/amd64-only.tar`;
const STATE = "examples/1-ovn-kubernetes/cluster.yaml";

// `npm test` puts this checkout's own programs on PATH, where they would stand in for missing ones.
const PATH = process.env.PATH.split(delimiter)
  .filter((folder) => !folder.includes("node_modules"))
  .join(delimiter);

function sh(script: string, cwd: string, variables = {}) {
  return promisify(execFile)("sh", ["-ec", script], { cwd, env: { ...process.env, PATH, ...variables } });
}

const readJson = (path: string) => JSON.parse(readFileSync(path, "utf8"));

/** Releasing builds dist/ anew, which other tests are running, so it happens in a copy. */
async function copySource() {
  cpSync(".", source, {
    recursive: true,
    filter: (path) => !["node_modules", "dist", "release", ".git"].includes(path),
  });
  const commit = "git -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -qm source";
  await sh(`git init -q && git add -A && ${commit}`, source);
  symlinkSync(resolve("node_modules"), join(source, "node_modules"));
}

async function release(...args: string[]) {
  const helm = await condaProgram("kubernetes-helm=3", "helm");
  return sh(`npm run --silent release -- ${args.join(" ")}`, source, { PATH: dirname(helm) + delimiter + PATH });
}

/**
 * Writes the base images `oci:both` and AMD64_ONLY. Each variant holds one file, named after its architecture.
 * The first path is relative because buildah names the image after it, and a temporary folder's name may have capitals.
 */
async function writeStandInBases() {
  const folder = mkdtempSync(join(scratch, "base-"));
  writeFileSync(join(folder, "Dockerfile"), "FROM scratch\nARG TARGETARCH\nCOPY Dockerfile /base-$TARGETARCH\n");
  const buildah = `buildah --storage-driver=vfs --root=${folder}/root --runroot=${folder}/run`;
  for (const name of ARCHITECTURES)
    await sh(`${buildah} build --isolation=chroot --platform=linux/${name} --tag=${name} --manifest=both .`, folder);
  await sh(`${buildah} manifest push --all both oci:both && ${buildah} push localhost/amd64 ${AMD64_ONLY}`, source);
}

/** The images in an OCI archive, each with its configuration and the files of all its layers. */
async function imagesIn(archive: string) {
  const folder = mkdtempSync(join(scratch, "image-"));
  await sh(`tar -xf ${archive}`, folder);
  const blob = ({ digest }) => join(folder, "blobs", digest.replace(":", "/"));
  const list = readJson(blob(readJson(join(folder, "index.json")).manifests[0]));
  return Promise.all(
    list.manifests.map(async (entry) => {
      const { config, layers } = readJson(blob(entry));
      const { stdout } = await sh(layers.map((layer) => `tar -tf ${blob(layer)}`).join("\n"), folder);
      return { platform: entry.platform, ...readJson(blob(config)), files: stdout.split("\n") };
    }),
  );
}

async function writeCertificate(folder: string): Promise<string> {
  const { cert, key } = await issue({ names: ["127.0.0.1"], lifetime: 86_400_000 }, Date.now());
  writeFileSync(join(folder, "tls.crt"), cert);
  writeFileSync(join(folder, "tls.key"), key);
  return cert;
}

async function review(port: number, ca: string, object: object) {
  const about = {
    kind: { group: "", version: "v1", kind: "Service" },
    resource: { group: "", version: "v1", resource: "services" },
  };
  const asked = { uid: "1", operation: "CREATE", ...about, ...object.metadata, object };
  const headers = { "content-type": "application/json" };
  const call = request({ host: "127.0.0.1", port, path: "/validate", method: "POST", ca, headers });
  call.end(JSON.stringify({ apiVersion: "admission.k8s.io/v1", kind: "AdmissionReview", request: asked }));
  return (await json((await once(call, "response"))[0])).response;
}

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

describeWith(["sealed", "conda", "program:buildah"], "a release", () => {
  let cluster: Cluster;
  beforeAll(async () => {
    await copySource();
    await writeStandInBases();
    await release(`v${VERSION}`, "--base=oci:both");
    renameSync(join(source, "release"), released);
    cluster = await startCluster();
    await cluster.apply([
      ...MISMATCHED,
      configuration("orphan", webhook("default/gone", { name: "orphan.example.com" })),
    ]);
  });
  afterAll(() => cluster?.stop());

  test("is four files, and their checksums", async () => {
    const names = ["-chart.tgz", "-image.tar", ".cdx.json", ".tgz"].map((suffix) => basename(releasedFile(suffix)));
    expect(readdirSync(released).sort()).toEqual(["SHA256SUMS", ...names]);
    const { stdout } = await sh("sha256sum --check --strict SHA256SUMS", released);
    expect(stdout.trim().split("\n").sort()).toEqual(names.map((name) => `${name}: OK`));
  });

  test("has an image for amd64 and for arm64, each on its own base", async () => {
    const images = await imagesIn(releasedFile("-image.tar"));
    expect(images.sort((a, b) => a.architecture.localeCompare(b.architecture))).toMatchObject(
      ARCHITECTURES.map((architecture) => ({
        architecture,
        platform: { os: "linux", architecture },
        config: { User: "65532:65532", Labels: { "org.opencontainers.image.version": VERSION } },
        files: expect.arrayContaining([`base-${architecture}`, "app/dist/main.js", "app/dist/sbom.cdx.json"]),
      })),
    );
  });

  test("has a chart that runs the image of the same version", async () => {
    const helm = await condaProgram("kubernetes-helm=3", "helm");
    const { stdout } = await sh(`${helm} template ${releasedFile("-chart.tgz")} --kube-version=1.34.0`, released);
    expect(stdout).toContain(`image: "kube-reachguard:${VERSION}"`);
  });

  test("`npm pack` prints only the file's name, as pre-commit needs to install the hook", async () => {
    const { stdout } = await sh("npm pack --dry-run --loglevel=notice", source);
    expect(stdout).toBe(`kube-reachguard-${VERSION}.tgz\n`);
  });

  test("is refused on a base that lacks an architecture", async () => {
    await expect(release(`v${VERSION}`, `--base=${AMD64_ONLY}`)).rejects.toMatchObject({
      code: 1,
      stderr: `release: the base image ${AMD64_ONLY} has no variant for arm64\n`,
    });
    expect(existsSync(join(source, "release/SHA256SUMS"))).toBe(false);
  });

  describe.each([
    ["its npm package", releasedFile(".tgz")],
    ["a git URL", `git+file://${source}`],
  ])("installed from %s", (name, spec) => {
    const project = join(scratch, name.replaceAll(" ", "-"));
    const installed = join(project, "node_modules/kube-reachguard");

    beforeAll(async () => {
      mkdirSync(project);
      writeFileSync(join(project, "package.json"), "{}");
      cpSync("examples", join(project, "examples"), { recursive: true });
      await sh('npm install --prefer-offline --no-audit --no-fund "$SPEC"', project, { SPEC: spec });
    });

    const reachguard = (...args: string[]) => cluster.run(join(project, "node_modules/.bin/reachguard"), args);

    test("--version gives the release's", async () => {
      expect(await reachguard("--version")).toMatchObject({ code: 0, stdout: `${VERSION}\n` });
    });

    test.each(["why orphan.example.com", "doctor"])("%s finds that a webhook's Service is missing", async (line) => {
      const { code, stdout, stderr } = await reachguard(...line.split(" "), "--output=json");
      expect(code, stderr).toBe(1);
      expect(JSON.parse(stdout).findings).toContainEqual(expect.objectContaining({ cause: "service-missing" }));
    });

    test.each(["reachguard", "kubectl-reachguard"])("%s check refuses an unrouted Service", async (command) => {
      const line = `node_modules/.bin/${command} check examples/1-ovn-kubernetes/virt-api.yaml --state ${STATE}`;
      await expect(sh(line, project)).rejects.toMatchObject({ code: 1, stdout: expect.stringContaining("2 denials") });
    });

    test("serve answers reviews, and ends on SIGTERM", async () => {
      const [port, ca] = [await freePort(), await writeCertificate(project)];
      const flags = `serve --state ${STATE} --bind 127.0.0.1 --port ${port} --tls-cert tls.crt --tls-key tls.key`;
      const server = spawn("node_modules/.bin/reachguard", flags.split(" "), { cwd: project, stdio: "ignore" });
      onTestFinished(() => void server.kill("SIGKILL"));
      const denial = await eventually(() => review(port, ca, service("shop/a", { clusterIP: "10.108.0.9" })));
      expect(denial).toMatchObject({
        allowed: false,
        status: { message: expect.stringContaining("service-ip-unrouted") },
      });
      expect(await review(port, ca, service("shop/a", { clusterIP: "10.96.0.9" }))).toMatchObject({ allowed: true });
      server.kill();
      expect(await once(server, "exit")).toEqual([0, null]);
    });

    test("the example's job for a policy passes", async () => {
      const { steps } = load(readFileSync("examples/ci/github-actions.yaml", "utf8")).jobs.policy;
      const script = steps.flatMap(({ run = "" }) => (run.includes("reachguard") ? run : [])).join("\n");
      expect((await sh(script, project)).stdout).toContain("4 of 4 cases passed.");
    });

    test("the bundles, the schema and the chart are there", () => {
      const paths = [
        "webhook-config/bundles/strict-1.yaml",
        "schema/guard-policy.schema.json",
        "helm/kube-reachguard/Chart.yaml",
      ];
      expect(paths.filter((path) => !existsSync(join(installed, path)))).toEqual([]);
    });
  });
});
