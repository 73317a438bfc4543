// What a pull request can make the renderers do. The server is on loopback, and every file is the test's own.
import { execFile, execFileSync } from "node:child_process";
import { chmodSync, existsSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { Folders } from "../../../src/files/repository/folders.ts";
import { runIn } from "../../../src/files/repository/stage.ts";
import { describeWith } from "../../cluster/vitest/describe-with.ts";
import { folderWith } from "./folder.ts";
import { CHART, checkIn, renderers, service, webhook } from "./repositories.ts";

/** If this is read, it is denied. */
const FAULTY = `${service(1)}---\n${webhook()}`;

async function listen() {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.end(FAULTY);
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

describeWith(["conda"], "an untrusted repository", () => {
  let PATH: string;
  beforeAll(async () => {
    PATH = await renderers();
  }, 300_000);

  test("a kustomization reaches no remote base, plugin or path outside the folder", async () => {
    const { url, requests } = await listen();
    const outside = folderWith({ "faulty.yaml": FAULTY, "kustomization.yaml": "resources: [faulty.yaml]\n" });
    const patch = (field: string) => `{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, ${field}}`;
    const plugin = `{apiVersion: example.com/v1, kind: Run, metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: ../plugin}'}}}`;
    const refused = {
      resource: `resources: [${url}/a.yaml]`,
      base: `bases: [${url}/org/repo.git//base]`,
      component: `components: [${url}/org/repo.git//component]`,
      capitals: `Reſources: [${url}/a.yaml]`,
      patch: `patches: [{PATH: "${url}/a.yaml"}]`,
      merge: `patchesStrategicMerge: [${url}/a.yaml]`,
      json: `patchesJson6902: [{path: "${url}/a.yaml", target: {name: a}}]`,
      replacement: `replacements: [{path: "${url}/a.yaml"}]`,
      files: `configMapGenerator: [{name: a, files: ["key=${url}/a"]}]`,
      envs: `secretGenerator: [{name: a, envs: ["${url}/a"]}]`,
      openapi: `openapi: {path: "${url}/a.json"}`,
      crds: `crds: [${url}/a.json]`,
      configurations: `configurations: [${url}/a.yaml]`,
      transformer: `transformers: [${JSON.stringify(patch(`path: "${url}/a.yaml"`))}]`,
      helm: `helmCharts: [{name: a, repo: "${url}"}]`,
      generator: `generators: [${JSON.stringify(plugin)}]`,
      function: `transformers: [${JSON.stringify(plugin)}]`,
      absolute: `resources: [${outside}]`,
      dots: `resources: [../../${outside.split("/").at(-1)}]`,
      link: "resources: [link]",
      git: "configMapGenerator: [{name: a, files: [../.git/config]}]",
      nested: "resources: [../.hidden]",
    };
    const cwd = folderWith({
      ...Object.fromEntries(Object.entries(refused).map(([name, text]) => [`${name}/kustomization.yaml`, text])),
      ".hidden/kustomization.yaml": refused.resource,
      ".git/config": "token",
      plugin: `#!/bin/sh\n: > ${outside}/ran\n`,
      "fragment/kustomization.yaml": `patchesStrategicMerge: ["${url}/a.yaml#\\n"]`,
      "merged/kustomization.yaml": `transformers: [${JSON.stringify(patch(`"<<": {path: "${url}/a.yaml"}`))}]`,
      "sound/kustomization.yaml": "resources: [service.yaml]",
      "sound/service.yaml": service(443),
    });
    chmodSync(join(cwd, "plugin"), 0o755);
    symlinkSync(outside, join(cwd, "link/link"));
    symlinkSync(join(outside, "faulty.yaml"), join(cwd, "linked.yaml"));

    const { status, findings, unknown, stderr } = await checkIn(cwd, { PATH });
    expect({ status, findings, requests }).toEqual({ status: 0, findings: [], requests: [] });
    expect(existsSync(join(outside, "ran"))).toBe(false);
    expect(stderr).toBe("reachguard: 1 object checked, from 1 overlay\n");
    for (const name of Object.keys(refused)) {
      const pattern = `^the overlay ${name}: .*(remote|plugin|Helm|outside).* kubectl kustomize ${name}`;
      expect(unknown).toContainEqual(expect.stringMatching(pattern));
    }
    expect(unknown).toContain("linked.yaml: it is a link that leads outside the checked folder");

    // By itself, kubectl does reach them.
    const build = (name: string) => promisify(execFile)("kubectl", ["kustomize", name], { cwd, env: { PATH } });
    for (const name of ["resource", "dots"]) expect((await build(name)).stdout).toContain("gate.example.com");
    expect(requests).toEqual(["/a.yaml"]);
  });

  test.each([3, 4])(
    "a chart reaches no dependency, schema, name server or outside file under Helm %i",
    async (major) => {
      const { url, requests } = await listen();
      const outside = folderWith({ "Chart.yaml": CHART, "templates/faulty.yaml": FAULTY });
      const schema = JSON.stringify({ $ref: `${url}/schema.json` });
      const dependency = (repository: string) =>
        `${CHART}dependencies: [{name: gate, version: 1.0.0, repository: "${repository}"}]`;
      const cwd = folderWith({
        "remote/Chart.yaml": dependency(url),
        "local/Chart.yaml": dependency(`file://${outside}`),
        "link/Chart.yaml": CHART,
        "schema/Chart.yaml": CHART,
        "schema/values.schema.json": schema,
        "schema/charts/gate/Chart.yaml": CHART,
        "schema/charts/gate/values.schema.json": schema,
        "schema/templates/a.yaml": `${service(443)}{{ if getHostByName "localhost" }}---\n${webhook(1)}{{ end }}`,
      });
      symlinkSync(join(outside, "templates"), join(cwd, "link/templates"));
      execFileSync("tar", ["czf", "gate-1.0.0.tgz", "gate"], { cwd: join(cwd, "schema/charts") });
      rmSync(join(cwd, "schema/charts/gate"), { recursive: true });

      const { status, findings, unknown, stderr } = await checkIn(cwd, { PATH: await renderers(major) });
      expect({ status, findings, requests }).toEqual({ status: 0, findings: [], requests: [] });
      expect(stderr).toBe("reachguard: 1 object checked, from 1 chart\n");
      expect(unknown.filter((line) => line.startsWith("the chart"))).toEqual([
        "the chart link: templates lies outside the checked folder. Render it with: helm template gate link",
        `the chart local: ${outside} lies outside the checked folder. Render it with: helm template gate local --dependency-update`,
        "the chart remote: it needs the remote chart gate. Render it with: helm template gate remote --dependency-update",
      ]);
    },
    300_000,
  );

  test("a Secret is in no report, even where a renderer's error quotes it", async () => {
    const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {password: hunter2}\n";
    const cwd = folderWith({
      "fails/Chart.yaml": CHART,
      "fails/templates/a.yaml": '{{ fail "hunter2" }}',
      "works/Chart.yaml": CHART,
      "works/templates/a.yaml": `${secret}---\n${FAULTY}`,
      "overlay/kustomization.yaml": "secretGenerator: [{name: a, literals: [hunter2]}]",
    });
    const { status, stdout, stderr, unknown } = await checkIn(cwd, { PATH });
    expect([status, unknown.filter((line) => line.includes("failed on it")).length]).toEqual([1, 2]);
    expect(stdout + stderr).not.toMatch(/hunter2|aHVudGVyMg/);
  });
});

test("a renderer gets none of the user's environment, and is never the repository's own program", async () => {
  const tools = folderWith({ helm: `#!/bin/sh\nexport -p > "\${0%/*}/seen"\n` });
  const cwd = folderWith({ "chart/Chart.yaml": CHART, "bin/helm": "#!/bin/sh\nexit 1\n" });
  for (const program of [join(tools, "helm"), join(cwd, "bin/helm")]) chmodSync(program, 0o755);
  await checkIn(cwd, { PATH: `bin:${cwd}/bin:${tools}`, KUBECONFIG: "mine", HELM_PLUGINS: "mine", HOME: "/mine" });
  expect(readFileSync(join(tools, "seen"), "utf8")).not.toContain("mine");
});

test("a render has a time limit", async () => {
  const rendering = runIn(new Map(), [["sleep", "20"]], new Folders([], []), 100);
  await expect(rendering).rejects.toThrow("sleep did not finish in 0.1 seconds");
});
