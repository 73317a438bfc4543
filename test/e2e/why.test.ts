import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CAUSE_NAMES } from "../../src/evidence/causes.ts";
import { parseCounters } from "../../src/evidence/counters.ts";
import { readError } from "../../src/evidence/error-text.ts";
import { checkFor } from "../../src/report/cause-checks.ts";
import { type Cluster, eventually, HOSTS, startCluster } from "../cluster/index.ts";
import { describeWith } from "../cluster/vitest/describe-with.ts";
import { configuration, definitionOf, namespace, service } from "../manifests.ts";
import { callThrough, front, GOOD, hook, pod, SERVER } from "./backends.ts";
import { MAIN } from "./guard.ts";

const [WORKS, REFUSES] = ["https://127.0.0.1:9444", "https://127.0.0.1:9445"];
const named = (name: string, backend?: string, fields = {}) =>
  hook(name, backend, { name: `${name}.example.com`, ...fields });
const widget = (name: string) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name: "widget", labels: { hook: name } },
});

const PASSWORD = "hunter2";

/** Pods that a real kubelet or scheduler cannot make Ready, and what `why` says of each. */
const UNREADY = {
  oom: [
    {
      container: {
        args: ["-e", "for (const all = []; ; ) all.push(Buffer.alloc(1e7, 1))"],
        resources: { limits: { memory: "64Mi" } },
      },
    },
    "(node w1, port 8443) keeps running out of memory (OOMKilled with exit code 137)",
  ],
  secretless: [
    {
      spec: { volumes: [{ name: "tls", secret: { secretName: "serving" } }] },
      container: { volumeMounts: [{ name: "tls", mountPath: "/tls" }] },
    },
    "the Secret default/serving is missing",
  ],
  commandless: [
    {
      container: {
        command: ["$(PASSWORD)"],
        env: [{ name: "PASSWORD", valueFrom: { secretKeyRef: { name: "login", key: "password" } } }],
      },
    },
    "pod default/commandless",
  ],
  misnamed: [{ container: { image: `robot:${PASSWORD}@registry.example/app` } }, "(InvalidImageName)"],
  unready: [{ container: { readinessProbe: { tcpSocket: { port: 1 } } } }, "its readiness probe does not pass"],
  homeless: [{ spec: { nodeName: undefined, nodeSelector: { gpu: "yes" } } }, "(no node, port 8443) is unschedulable"],
} as const;

function deployment(name: string, replicas: number, labels: object) {
  const spec = {
    replicas,
    selector: { matchLabels: labels },
    template: { metadata: { labels }, spec: pod(name).spec },
  };
  return { apiVersion: "apps/v1", kind: "Deployment", metadata: { namespace: "default", name }, spec };
}

const on = (operation: string, resource: string, group = "") => ({
  rules: [{ apiGroups: [group], apiVersions: ["v1"], operations: [operation], resources: [resource] }],
});

const SIZE = { type: "object", required: ["size"], properties: { size: { type: "integer", minimum: 3 } } };
const SCHEMA = { openAPIV3Schema: { type: "object", required: ["spec"], properties: { spec: SIZE } } };
const SIZED = definitionOf("example.com", "Crate", {
  versions: [{ name: "v1", served: true, storage: true, schema: SCHEMA }],
});

/** Webhooks that the creation of a well-known kind does not reach. Each selects the objects labelled with its name. */
const UNUSUAL = {
  status: on("UPDATE", "namespaces/status"),
  eviction: on("CREATE", "pods/eviction"),
  required: on("CREATE", "crates", "example.com"),
};

function labelledNamespace(name: string) {
  return { apiVersion: "v1", kind: "Namespace", metadata: { name, labels: { hook: name } } };
}

describeWith(["nodes"], "why", () => {
  let cluster: Cluster;
  const reachguard = (args: string[], input?: string) => cluster.run("node", [MAIN, ...args], { input });
  const why = (...args: string[]) => reachguard(["why", ...args]);

  beforeAll(async () => {
    cluster = await startCluster({ nodes: true });
    cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9444" } });
    await cluster.apply([
      SIZED,
      {
        apiVersion: "v1",
        kind: "Secret",
        metadata: { namespace: "default", name: "login" },
        stringData: { password: PASSWORD },
      },
      named("healthy", WORKS),
      named("open", REFUSES, { failurePolicy: "Ignore" }),
      named("twin", WORKS),
      configuration(
        "twin-too",
        named("twin", REFUSES, { objectSelector: { matchLabels: { hook: "other" } } }).webhooks,
      ),
      named("pods", `${WORKS}/gone`, on("CREATE", "pods")),
      named("scaled"),
      front("scaled", "scaled"),
      deployment("scaled", 0, { app: "scaled" }),
      ...Object.entries(UNREADY).flatMap(([name, [options]]) => [pod(name, options), front(name, name), named(name)]),
    ]);
    await eventually(async () => expect(await callThrough(cluster, "healthy")).toBeUndefined());
  });
  afterAll(() => cluster?.stop());

  test("takes kubectl's error, and its commands let writes through and undo that, on that entry alone", async () => {
    const [other, broken] = [...named("other", WORKS).webhooks, ...named("broken", REFUSES).webhooks];
    await cluster.apply(configuration("pair", [other, broken]));
    const create = () =>
      cluster.kubectl(["create", "--dry-run=server", "-f", "-"], { input: JSON.stringify(widget("broken")) });
    await eventually(async () => (await create()).code === 1);

    const { code, stdout, stderr } = await reachguard(["why", "-"], (await create()).stderr);
    expect({ code, stderr }).toEqual({ code: 1, stderr: "" });
    expect(stdout).toMatch(/^✗ The apiserver.* cannot call https:\/\/127\.0\.0\.1:9445: nothing listens/);
    expect(stdout).not.toContain("other.example.com");

    const [wayOut, undo] = stdout.match(/reachguard bypass .*/g);
    const shell = (line: string) => cluster.run("sh", ["-c", `${line.replace("reachguard", `node ${MAIN}`)} --yes`]);
    const policies = async () =>
      (
        await cluster.kubectl([
          "get",
          "validatingwebhookconfiguration",
          "pair",
          "-o=jsonpath={.webhooks[*].failurePolicy}",
        ])
      ).stdout;
    expect((await shell(wayOut)).code).toBe(0);
    expect(await policies()).toBe("Fail Ignore");
    await eventually(async () => (await create()).code === 0);
    expect((await shell(undo)).code).toBe(0);
    expect(await policies()).toBe("Fail Fail");

    await cluster.kubectl(["replace", "-f", "-"], { input: JSON.stringify(configuration("pair", [broken, other])) });
    expect((await reachguard(["bypass", "-", "--yes"], (await create()).stderr)).code).toBe(0);
    expect(await policies()).toBe("Ignore Fail");
  });

  test.concurrent("a healthy webhook exits 0, with doctor's JSON", async () => {
    const { code, stdout } = await why("healthy", "-o", "json");
    const about = { context: expect.any(String), version: expect.stringMatching(/^v1\./), time: expect.any(String) };
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, cluster: about, findings: [] });
  });

  test.concurrent("a name that two configurations share gets an answer for each", async () => {
    const { code, stdout } = await why("twin.example.com");
    expect(code).toBe(1);
    expect(stdout).toMatch(/^✗ .*Configuration twin-too,.*\n✓ It works now.*Configuration twin,/s);
  });

  test.concurrent("an unknown name gets the nearest", async () => {
    expect(await why("helthy.example.com")).toMatchObject({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining('did you mean "healthy.example.com"?'),
    });
  });

  test.concurrent.each([
    ["a write that passes", widget("healthy"), 0, /^✓ The dry run of ConfigMap widget passed/],
    ["a write that is blocked", widget("scaled"), 1, /^✗ .*Deployment default\/scaled is scaled to zero/],
    ["a write that a fail-open webhook misses", widget("open"), 1, /^✗ .*writes pass unchecked/s],
    ["a write that fails for another reason", { ...widget("healthy"), kind: "Gadget" }, 2, /serves no Gadget in v1/],
  ])("-f with %s stores nothing", async (_what, object, status, text) => {
    const { code, stdout, stderr } = await eventually(async () => {
      const result = await reachguard(["why", "-f", "-"], JSON.stringify(object));
      expect(result.stdout + result.stderr).toMatch(text);
      return result;
    });
    expect(code, stdout + stderr).toBe(status);
    expect((await cluster.api("GET", "/api/v1/namespaces/default/configmaps/widget")).status).toBe(404);
  });

  test.concurrent.each(Object.entries(UNUSUAL))("%s: a real call is made, and changes nothing", async (name, rules) => {
    await cluster.apply(labelledNamespace(name));
    const stored = async () => (await cluster.api("GET", `/api/v1/namespaces/${name}`)).body;
    const before = await stored();
    await cluster.apply(named(name, `${WORKS}/gone`, rules));
    expect(await why(name)).toMatchObject({ code: 1, stdout: expect.stringContaining("404 Not Found") });
    await cluster.apply(named(name, WORKS, rules));
    expect(await why(name)).toMatchObject({ code: 0 });
    expect(await stored()).toEqual(before);
    expect((await cluster.api("GET", "/apis/example.com/v1/crates")).body.items).toEqual([]);
  });

  test.concurrent("no deletion is tried, and it says how to try one", async () => {
    await cluster.apply([labelledNamespace("deletion"), named("deletion", WORKS, on("DELETE", "namespaces"))]);
    expect(await why("deletion")).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/Only the path.*kubectl\s+delete/s),
    });
  });

  test.concurrent("a Service is found in a namespace that no webhook names", async () => {
    await cluster.apply([namespace("aside"), service("aside/astray"), named("astray")]);
    expect((await why("astray")).stdout).toContain("a Service astray exists in aside, but not in default");
  });

  test.concurrent("a call that is abandoned on a broken path counts as an outage", async () => {
    await cluster.drop("cp", "input", "tcp dport 9446");
    await cluster.apply(named("patient", "https://127.0.0.1:9446", { timeoutSeconds: 30 }));
    const { code, stdout } = await why("patient", "-o", "json");
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 1, findings: [{ impact: "blocking" }] });
  });

  test("read-only doctor shows what the pods' states and Events have recorded, live and in a dump", async () => {
    await cluster.apply(deployment("web", 1, { hook: "pods" }));
    await eventually(
      async () => {
        const { findings } = JSON.parse((await reachguard(["doctor", "-o", "json"])).stdout);
        const byName = Object.fromEntries(
          findings.filter(({ cause }) => cause).map((each) => [each.object.name, each]),
        );
        for (const [name, [, state]] of Object.entries(UNREADY))
          expect(byName[name]).toMatchObject({ impact: "blocking", message: expect.stringContaining(state) });
        expect(byName.pods).toMatchObject({ cause: "path-not-found", proof: "suspected" });
        expect(byName.pods.evidence.join()).toMatch(/ReplicaSet default\/web-\w+ could not create a pod/);
      },
      { timeout: 120_000, interval: 2000 },
    );

    const dump = join(cluster.dir, "dump.json");
    const kinds =
      "nodes,pods,services,endpointslices,events,validatingwebhookconfigurations,mutatingwebhookconfigurations";
    writeFileSync(dump, (await cluster.kubectl(["get", kinds, "-A", "-o", "json"])).stdout);
    const saved = await reachguard(["doctor", "--state", dump, "--fail-on", "outage"]);
    expect(saved.code).toBe(1);
    expect(saved.stdout).toContain(UNREADY.secretless[1]);
  });

  test("no report or snapshot holds a secret that the kubelet has quoted in a pod's status", async () => {
    await eventually(
      async () => {
        for (const name of ["commandless", "misnamed"]) {
          const { status } = (await cluster.api("GET", `/api/v1/namespaces/default/pods/${name}`)).body;
          expect(JSON.stringify(status.containerStatuses?.[0].state.waiting)).toContain(PASSWORD);
        }
      },
      { timeout: 120_000 },
    );
    for (const command of [["snapshot"], ["doctor", "-o", "json"]]) {
      const { stdout, stderr } = await reachguard(command);
      expect(stdout).toContain("misnamed");
      expect(stdout + stderr).not.toContain(PASSWORD);
    }
  });

  test("never offers to delete the CRD of a conversion webhook whose Service is gone", async () => {
    const webhook = {
      conversionReviewVersions: ["v1"],
      clientConfig: { service: { namespace: "default", name: "gone" } },
    };
    const [stored] = SIZED.spec.versions;
    const versions = [stored, { ...stored, name: "v2", storage: false }];
    await cluster.apply(
      definitionOf("example.com", "Shelf", { versions, conversion: { strategy: "Webhook", webhook } }),
    );
    const [{ cause, fix }] = JSON.parse((await why("shelfs.example.com", "-o", "json")).stdout).findings;
    expect([cause, fix]).toEqual(["service-missing", expect.stringContaining("Keep the CRD shelfs.example.com")]);
    expect(fix).not.toMatch(/delete/i);
  });

  test.concurrent("the admin of one namespace learns whose fault it is, and what to send", async () => {
    const inShop = {
      objectSelector: {},
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": "shop" } },
    };
    const web = deployment("web", 1, { app: "web" });
    await cluster.apply([
      namespace("shop"),
      { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "shop", name: "developer" } },
      named("injector", "default/uninstalled", { ...on("CREATE", "pods"), ...inShop }),
      named("picky", `${WORKS}/error`),
    ]);
    const binding = ["developer", "-n", "shop", "--clusterrole=admin", "--serviceaccount=shop:developer"];
    await cluster.kubectl(["create", "rolebinding", ...binding]);
    const developer = ["--kubeconfig", await cluster.kubeconfigFor("shop", "developer")];
    const ask = (args: string[], input: string) => reachguard(["why", ...args, ...developer], input);
    const runPod = async () =>
      (await cluster.kubectl([...developer, "run", "web", "--image=web", "--dry-run=server"])).stderr;
    await eventually(async () => expect(await runPod()).toContain("injector.example.com"));
    await cluster.apply({ ...web, metadata: { namespace: "shop", name: "web" } });
    await eventually(async () =>
      expect((await cluster.kubectl(["get", "events", "-n", "shop"])).stdout).toContain("injector.example.com"),
    );

    const error = await runPod();
    const blocked = await ask(["-"], error);
    expect(blocked).toMatchObject({ code: 1, stderr: "" });
    expect(blocked.stdout).toMatch(/^✗ Writes fail now\. .*Service default\/uninstalled did not exist/);
    expect(blocked.stdout).toContain("Your manifest is not at fault");
    expect(blocked.stdout).toMatch(
      /Send this: To the owner of Service default\/uninstalled.*a plain Pod in namespace shop.*ReplicaSet web-\w+ from creating pods/s,
    );
    const [, forAdmin] = /a way out: reachguard why (\S+)/.exec(blocked.stdout);
    expect(JSON.parse((await why(forAdmin, "-o", "json")).stdout).health).toMatchObject([{ cause: "service-missing" }]);

    // This handler fails on the user's object alone, so the manifest is not cleared.
    expect(await ask(["-f", "-"], JSON.stringify(widget("picky")))).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/^✗ .*HTTP error.*may still be this object/s),
    });

    await cluster.kubectl(["delete", "deployment", "-n", "shop", "web"]);
    await cluster.kubectl(["delete", "validatingwebhookconfiguration", "injector"]);
    await eventually(async () => expect(await runPod()).toBe(""));
    expect(await ask(["-"], error)).toMatchObject({
      code: 2,
      stdout: expect.stringMatching(/^\? Cannot tell whether it fails still.* Pod, .* in namespace shop passes/s),
    });
    const stored = await cluster.kubectl(["get", "all,configmaps,secrets,ingresses", "-n", "shop", "-o", "name"]);
    expect(stored).toMatchObject({ code: 0, stdout: expect.not.stringContaining("reachguard") });
  });

  test.concurrent("a fault that has passed is told from the text and the rollout that ended it", async () => {
    const backend = deployment("mended", 1, { app: "mended" });
    const broken = structuredClone(backend);
    broken.spec.template.spec = pod("mended", { mode: "http" }).spec;
    await cluster.apply([broken, front("mended", "mended"), named("mended")]);
    const slowly = { timeout: 120_000, interval: 500 };
    const error = await eventually(async () => {
      const text = await callThrough(cluster, "mended");
      expect(text).toContain("gave HTTP response");
      return text;
    }, slowly);
    await cluster.apply(backend);
    const { stdout } = await eventually(async () => {
      expect(await callThrough(cluster, "mended")).toBeUndefined();
      const result = await reachguard(["why", "-"], error);
      expect(result.code).toBe(0);
      return result;
    }, slowly);
    expect(stdout).toMatch(
      /^✓ It works now.*does not speak TLS \(not-tls\).*a rollout to revision 2 \(ReplicaSet default\/mended-/s,
    );

    // The commands that are printed for an error's text alone are ones that kubectl runs. Istio is not installed.
    const [read] = readError(error);
    const commands = new Set(
      CAUSE_NAMES.filter((each) => each !== "mesh-mtls").map((each) => checkFor(each, read).command),
    );
    for (const command of [...commands].filter((each) => each.startsWith("kubectl")))
      expect(await cluster.run("sh", ["-c", command.split(" | ")[0]]), command).toMatchObject({ code: 0 });
  });

  test.concurrent("with the view role, doctor and why exit 2 and name the permission", async () => {
    await cluster.kubectl([
      "create",
      "clusterrolebinding",
      "viewer",
      "--clusterrole=view",
      "--serviceaccount=default:default",
    ]);
    const viewer = ["--kubeconfig", await cluster.kubeconfigFor("default", "default")];
    for (const command of [["doctor"], ["why", "healthy"]]) {
      const { code, stdout, stderr } = await reachguard([...command, ...viewer]);
      expect(code).toBe(2);
      expect(stderr).toContain("permission to list validatingwebhookconfigurations.admissionregistration.k8s.io");
      expect(stdout).not.toContain("No findings");
    }
  });
});

describeWith(["sealed"], "only a sign of a call counts", () => {
  let cluster: Cluster;
  const reachguard = (...args: string[]) => cluster.run("node", [MAIN, ...args]);
  const mutating = (name: string, path: string, fields = {}) => ({
    ...named(name, WORKS + path, fields),
    kind: "MutatingWebhookConfiguration",
  });
  const CANNOT_TELL = { code: 2, stdout: expect.stringContaining("Cannot tell") };

  const CODE = { type: "string", pattern: "^[0-9]+$" };
  const PATTERNED = { openAPIV3Schema: { type: "object", required: ["code"], properties: { code: CODE } } };

  beforeAll(async () => {
    cluster = await startCluster();
    cluster.spawn("node", ["-e", SERVER], { env: { ...GOOD.env, SERVE: "tls:9444" } });
    const shared = { objectSelector: { matchLabels: { hook: "first" } } };
    await cluster.apply([
      SIZED,
      definitionOf("example.com", "Safe", { versions: [{ ...SIZED.spec.versions[0], schema: PATTERNED }] }),
      mutating("crates", "/error", on("CREATE", "crates", "example.com")),
      mutating("safes", "/error", on("CREATE", "safes", "example.com")),
      mutating("first", "/invalid"),
      mutating("second", "/error", shared),
      named("hanging", `${WORKS}/hang`, { failurePolicy: "Ignore", timeoutSeconds: 4 }),
    ]);
    await eventually(async () => expect(await callThrough(cluster, "first")).toContain("denied the request"));
  });
  afterAll(() => cluster?.stop());

  test("a mutating webhook that fails on a valid custom resource is failing, with none stored", async () => {
    expect(await reachguard("why", "crates")).toMatchObject({ code: 1, stdout: expect.stringMatching(/HTTP\s+error/) });
  });

  test("one that fails on an object that its schema may refuse cannot be judged", async () => {
    expect(await reachguard("why", "safes")).toMatchObject(CANNOT_TELL);
  });

  test("an earlier webhook's 422 does not pass a later one", async () => {
    expect(await reachguard("why", "second")).toMatchObject(CANNOT_TELL);
  });

  test("a dry run that a webhook does not support does not pass it", async () => {
    // Only a configuration that was stored through v1beta1 can declare side effects, so it is put into etcd.
    await cluster.apply(named("legacy", WORKS));
    const stored = (
      await cluster.api("GET", "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/legacy")
    ).body;
    stored.webhooks[0].sideEffects = "Some";
    const entry = {
      key: btoa("/registry/validatingwebhookconfigurations/legacy"),
      value: btoa(JSON.stringify(stored)),
    };
    const put = "fetch(process.argv[1], { method: 'POST', body: process.argv[2] })";
    await cluster.run("node", ["-e", put, `http://${HOSTS.cp.address}:2379/v3/kv/put`, JSON.stringify(entry)]);
    await eventually(async () => expect(await callThrough(cluster, "legacy")).toContain("does not support dry run"));
    expect(await reachguard("why", "legacy")).toMatchObject(CANNOT_TELL);
  });

  test("a timeout that names no webhook leads to the one that hangs", async () => {
    const { code, stdout } = await reachguard("why", "Timeout: request did not complete within requested timeout");
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /does not answer within 4 s\.\n +This is webhook hanging\.example\.com.*\? The request timed out/s,
    );
  });

  test("a fail-open webhook that hangs is failing, though most of its callers give up first", async () => {
    const body = JSON.stringify(widget("hanging"));
    // Through kubectl's proxy, a client that gives up closes its connection and sets no deadline.
    const proxy = cluster.spawn("kubectl", ["proxy", "--port=9450"]);
    const impatient = `
      const send = () => fetch("http://127.0.0.1:9450/api/v1/namespaces/default/configmaps?dryRun=All",
        { method: "POST", headers: { "content-type": "application/json" }, body: process.argv[1], signal: AbortSignal.timeout(2000) });
      const timer = setInterval(() => send().catch(() => {}), 100);
      setTimeout(() => clearInterval(timer), 300_000);`;
    const clients = cluster.spawn("node", ["-e", impatient, body]);
    const cancelledCalls = async () => {
      const { stdout } = await cluster.kubectl(["get", "--raw", "/metrics"]);
      return (await parseCounters(stdout.split("\n"))).webhooks.get("validating/hanging.example.com")?.cancelled ?? 0;
    };
    try {
      await eventually(async () => expect(await cancelledCalls()).toBeGreaterThan(10));
      const why = await reachguard("why", "hanging");
      const doctor = await reachguard("doctor", "--probe", "-o", "json");
      expect(why).toMatchObject({ code: 1, stdout: expect.stringMatching(/does\s+not\s+answer\s+within/) });
      const causes = JSON.parse(doctor.stdout).findings.map(({ object, cause }) => `${object.name} ${cause}`);
      expect(causes).toEqual(expect.arrayContaining(["hanging handler-timeout", "crates handler-error"]));
    } finally {
      clients.kill();
      proxy.kill();
    }
  });
});
