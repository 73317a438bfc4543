import { expect, test } from "vitest";
import { whyNoPods, whyNotReady } from "../../../src/health/checks/pod-state.ts";
import { conditionFreeing } from "../../../src/kube/bypass.ts";
import { events } from "../../../src/kube/events.ts";
import { services } from "../../../src/kube/services.ts";
import { configuration, service, webhook } from "../../manifests.ts";
import { listedCluster } from "../state.ts";

const SERVICE = service("shop/checker", { ports: [{ port: 443, targetPort: "https" }] });
const labels = { app: "checker" };

function pod(status: object, nodeName: string | null = "w1") {
  const spec = { nodeName, containers: [{ ports: [{ name: "https", containerPort: 9443 }] }] };
  const metadata = { namespace: "shop", name: "checker-1", labels };
  return { apiVersion: "v1", kind: "Pod", metadata, spec, status: { phase: "Running", ...status } };
}
const container = (state: object, lastState = {}, phase = "Running") =>
  pod({ phase, containerStatuses: [{ name: "server", ready: false, state, lastState }] });
const waiting = (reason: string, message = "") => container({ waiting: { reason, message } }, {}, "Pending");
const node = (status: string) => ({
  apiVersion: "v1",
  kind: "Node",
  metadata: { name: "w1" },
  status: { conditions: [{ type: "Ready", status }] },
});
const event = (name: string, reason: string, message: string) => ({
  apiVersion: "v1",
  kind: "Event",
  metadata: { namespace: "shop", name: `${name}.1` },
  involvedObject: { name },
  reason,
  message,
});
const deployment = (replicas: number) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "shop", name: "checker" },
  spec: { replicas, template: { metadata: { labels } } },
});

const notReady = (...objects: object[]) => whyNotReady(listedCluster(...objects), services.read(SERVICE), 443);
const noPods = (...objects: object[]) => whyNoPods(listedCluster(...objects), services.read(SERVICE), 443);

const BACK_OFF = { waiting: { reason: "CrashLoopBackOff" } };
const CRASHED = { terminated: { reason: "Error", exitCode: 3, message: "password=hunter2" } };
const NO_SECRET = "cannot start, because the Secret shop/tls is missing";

test.each([
  ["a crash loop", [container(BACK_OFF, CRASHED)], "keeps crashing (CrashLoopBackOff with exit code 3)"],
  [
    "a crash loop, just after a crash",
    [container(CRASHED, CRASHED)],
    "keeps crashing (CrashLoopBackOff with exit code 3)",
  ],
  [
    "a crashing init container",
    [pod({ phase: "Pending", initContainerStatuses: [{ name: "init", state: BACK_OFF, lastState: CRASHED }] })],
    "keeps crashing (CrashLoopBackOff with exit code 3)",
  ],
  [
    "too little memory",
    [container(BACK_OFF, { terminated: { reason: "OOMKilled", exitCode: 137 } })],
    "keeps running out of memory (OOMKilled with exit code 137)",
  ],
  [
    "a missing image",
    [waiting("ImagePullBackOff", 'Back-off pulling image "shop/checker:2"')],
    "cannot pull its image (ImagePullBackOff)",
  ],
  ["a missing Secret in a variable", [waiting("CreateContainerConfigError", 'secret "tls" not found')], NO_SECRET],
  [
    "a missing Secret in a volume",
    [
      waiting("ContainerCreating"),
      event("checker-1", "FailedMount", 'MountVolume.SetUp failed for volume "v" : secret "tls" not found'),
    ],
    NO_SECRET,
  ],
  [
    "no pod network",
    [
      waiting("ContainerCreating"),
      event("checker-1", "FailedCreatePodSandBox", 'rpc error: failed to setup network for sandbox "1"'),
    ],
    "cannot get a network (FailedCreatePodSandBox)",
  ],
  [
    "a failing readiness probe",
    [container({ running: {} }), node("True")],
    "is running, but its readiness probe does not pass",
  ],
])("%s", (_what, objects, state) => {
  const explanation = notReady(...objects);
  expect(explanation.why).toBe(`no pod is Ready, and pod shop/checker-1 (node w1, port 9443) ${state}`);
  expect(JSON.stringify(explanation)).not.toContain("hunter2");
});

test("an unschedulable pod, in the scheduler's words", () => {
  const conditions = [
    {
      type: "PodScheduled",
      status: "False",
      reason: "Unschedulable",
      message: "0/3 nodes are available: 1 Insufficient cpu, 2 node(s) had untolerated taint {a: b}.",
    },
  ];
  expect(notReady(pod({ phase: "Pending", conditions }, null))).toMatchObject({
    why: expect.stringContaining("(no node, port 9443) is unschedulable"),
    evidence: ["the scheduler says: 0/3 nodes are available, 1 Insufficient cpu, 2 node(s) had untolerated taint"],
  });
});

test("a lost node is the cause, even once its pod is being evicted", () => {
  const running = container({ running: {} });
  const evicted = { ...running, metadata: { ...running.metadata, deletionTimestamp: "2027-01-01T00:00:00Z" } };
  for (const each of [running, evicted])
    expect(notReady(each, node("Unknown")).why).toBe("node w1 is lost (NotReady), and no other node runs its pods");
});

test.each([
  ["ReplicaSet", "checker-7d9f", "`kubectl rollout undo -n shop deployment/checker`."],
  ["DaemonSet", "checker", "`kubectl rollout undo -n shop daemonset/checker`."],
  ["ReplicaSet", "bare", "and fix that."],
  ["StatefulSet", "checker", "and fix that."],
])("a crashing pod of the %s %s: %s", (kind, name, ending) => {
  const crashing = container(BACK_OFF, CRASHED);
  const owned = {
    labels: { ...labels, "pod-template-hash": "7d9f" },
    ownerReferences: [{ kind, name, controller: true }],
  };
  expect(notReady({ ...crashing, metadata: { ...crashing.metadata, ...owned } }).fix.slice(-ending.length)).toBe(
    ending,
  );
});

test("a webhook that blocks its own replacement is the headline, until its own namespace is freed", () => {
  const rules = [{ apiGroups: [""], apiVersions: ["v1"], operations: ["CREATE"], resources: ["pods"] }];
  const blocker = (fields = {}) => configuration("checker", webhook("shop/checker", { rules, ...fields }));
  const { why, fix } = noPods(SERVICE, deployment(1), blocker());
  expect(why).toMatch(/^it is in a deadlock, as webhook hook\.example\.com must admit/);
  expect(fix).toMatch(/`reachguard bypass shop\/checker:443 --own-namespace`\.$/);
  expect(noPods(SERVICE, deployment(0), blocker()).fix).toMatch(/--own-namespace.*kubectl scale/);
  expect(noPods(SERVICE, deployment(1), blocker({ matchConditions: [conditionFreeing("shop")] }))).toBeUndefined();
});

test("only a pod that a controller would replace is offered for deletion", () => {
  const bare = container({ running: {} });
  const ownerReferences = [{ kind: "ReplicaSet", name: "checker", controller: true }];
  const owned = { ...bare, metadata: { ...bare.metadata, ownerReferences } };
  expect(notReady(bare, node("Unknown")).fix).not.toContain("delete");
  expect(notReady(owned, node("Unknown")).fix).toContain("delete the pod");
});

test("names from a dump are one word each in a printed command, and never a flag", () => {
  const named = (object, name: string) => ({ ...object, metadata: { ...object.metadata, name } });
  const crashing = pod({ containerStatuses: [{ name: "$(id)", state: BACK_OFF }] });
  expect(notReady(named(crashing, "a;id")).fix).toContain("`kubectl logs -n shop 'a;id' -c '$(id)' --previous`");
  expect(notReady(named(crashing, "--server=b")).fix).toContain("`kubectl logs -n shop ' --server=b' -c");
  expect(notReady(pod({}, "w|id"), named(node("Unknown"), "w|id")).fix).toContain("`kubectl describe node 'w|id'`");
  expect(noPods(named(deployment(0), "a&id")).fix).toContain("`kubectl scale -n shop deployment/'a&id' --replicas=1`");
});

test("a pod that is only starting shows no fault, even beside another pod's Event", () => {
  const initialised = { name: "init", ready: false, state: { terminated: { reason: "Completed", exitCode: 0 } } };
  expect(
    notReady(waiting("ContainerCreating"), event("other", "FailedMount", 'secret "tls" not found')),
  ).toBeUndefined();
  expect(notReady(pod({ phase: "Pending", initContainerStatuses: [initialised] }))).toBeUndefined();
});

test("a Service with no pod is explained by its workload", () => {
  const quota = event(
    "checker-7d9f",
    "FailedCreate",
    'Error creating: pods "x" is forbidden: exceeded quota: small, requested: pods=1',
  );
  expect(noPods(deployment(0)).why).toBe("it selects no pod, because Deployment shop/checker is scaled to zero");
  expect(noPods(deployment(1), quota).evidence).toEqual(["its FailedCreate Event says: exceeded quota: small"]);
  expect(noPods(deployment(1))).toBeUndefined();
});

test.each([
  ["Unhealthy", "Readiness probe failed: token hunter2 is wrong"],
  ["FailedCreate", 'failed calling webhook "a.b.io": failed to call webhook: Post "https://a/hunter2": EOF'],
  ["FailedCreate", 'failed calling webhook "a.b.io": failed to call webhook: an error on the server ("hunter2") has'],
  ["FailedCreate", 'admission webhook "a.b.io" denied the request: hunter2'],
  ["Started", "hunter2"],
])("an Event keeps no text that may be secret: %s %#", (reason, message) => {
  const kept = events.read(event("x", reason, message));
  expect(kept.message).not.toContain("hunter2");
  expect(events.read(kept)).toEqual(kept);
});
