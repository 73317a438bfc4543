import { expect, onTestFinished, test } from "vitest";
import { eventually, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { service } from "../manifests.ts";
import { GOOD } from "./backends.ts";
import { MAIN } from "./guard.ts";

/** The group looks like one of Kubernetes' own, as that of metrics-server does. */
const GROUP = "things.k8s.io";
const RBAC = "rbac.authorization.k8s.io";

/** An aggregated API that prints every write. */
const SERVER = `require("node:https").createServer({ cert: process.env.CERT, key: process.env.KEY }, (request, response) => {
  if (request.method !== "GET") console.log(request.method, request.url);
  const resources = [{ name: "things", singularName: "thing", kind: "Thing", namespaced: true, verbs: ["patch"] }];
  const body = { kind: "APIResourceList", apiVersion: "v1", groupVersion: "${GROUP}/v1", resources };
  response.writeHead(request.url.startsWith("/apis/${GROUP}/v1") ? 200 : 404, { "content-type": "application/json" });
  response.end(JSON.stringify(body));
}).listen(9446)`;

const OBJECTS = [
  service("default/things", { type: "ExternalName", externalName: "localhost" }),
  {
    apiVersion: "apiregistration.k8s.io/v1",
    kind: "APIService",
    metadata: { name: `v1.${GROUP}` },
    spec: {
      group: GROUP,
      version: "v1",
      service: { namespace: "default", name: "things", port: 9446 },
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 1,
    },
  },
  { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "default", name: "developer" } },
  {
    apiVersion: `${RBAC}/v1`,
    kind: "ClusterRole",
    metadata: { name: "developer" },
    rules: [{ apiGroups: ["", GROUP, "admissionregistration.k8s.io"], resources: ["*"], verbs: ["*"] }],
  },
  {
    apiVersion: `${RBAC}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name: "developer" },
    roleRef: { apiGroup: RBAC, kind: "ClusterRole", name: "developer" },
    subjects: [{ kind: "ServiceAccount", namespace: "default", name: "developer" }],
  },
];

describeWith(["sealed"], "why -f", () => {
  test("sends no write to an aggregated API, even if it may not list APIServices", async () => {
    const cluster = await startCluster();
    onTestFinished(() => cluster.stop());
    const server = cluster.spawn("node", ["-e", SERVER], { env: GOOD.env });
    await cluster.apply(OBJECTS);
    const asDeveloper = ["--kubeconfig", await cluster.kubeconfigFor("default", "developer")];
    const path = `/apis/${GROUP}/v1/namespaces/default/things/seen`;
    await eventually(async () => (await cluster.api("PATCH", path, {})).status === 200);
    const why = async (apiVersion: string, kind: string, flags: string[]) => {
      const input = JSON.stringify({ apiVersion, kind, metadata: { name: "unsent" } });
      const { stdout, stderr } = await cluster.run("node", [MAIN, "why", "-f", "-", ...flags], { input });
      return (stdout + stderr).replace(/\s+/g, " ");
    };

    expect(await why(`${GROUP}/v1`, "Thing", [])).toContain("it was not sent");
    expect(await why(`${GROUP}/v1`, "Thing", asDeveloper)).toMatch(/it was not sent.*apiservices\S* is forbidden/);
    expect(await why("v1", "ConfigMap", asDeveloper)).toContain("The dry run of ConfigMap unsent passed");
    expect(server.stdout.trim()).toBe(`PATCH ${path}`);
  });
});
