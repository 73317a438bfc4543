import { strictEqual } from "node:assert";
import { eventually } from "../../test/cluster/index.ts";
import { GOOD } from "../../test/e2e/backends.ts";
import { collectionOf, configuration, namespace, service } from "../../test/manifests.ts";
import { timeCalls } from "../call-times.ts";
import { type Figure, rounded } from "../figure.ts";
import { call, type Lab } from "../lab.ts";
import { doNothing, leader, opa, stop } from "../peers.ts";
import { ROUTED } from "../population.ts";
import { differenceInterval, interleaved, quantile, shuffled } from "../statistics.ts";
import { warmUp } from "../wrk.ts";

const GROUP = "admissionregistration.k8s.io/v1";
const GUARD_WEBHOOKS = `/apis/${GROUP}/validatingwebhookconfigurations/kube-reachguard`;

/** Each peer judges one namespace, so that they can take turns write by write. */
const DENIES = { "no-guard": false, guard: true, opa: true, "do-nothing": false, "admission-policy": true };
type Name = keyof typeof DENIES;
const NAMES = Object.keys(DENIES) as Name[];

const selector = (operator: string, values: string[]) => ({
  matchExpressions: [{ key: "kubernetes.io/metadata.name", operator, values }],
});

function admissionPolicy(rules: object[]) {
  const metadata = { name: "admission-policy" };
  const expression = `request.operation != 'CREATE' || object.spec.clusterIPs.all(a, a == 'None' || cidr('${ROUTED}').containsIP(a))`;
  const matchConstraints = { resourceRules: rules, namespaceSelector: selector("In", [metadata.name]) };
  return [
    { kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations: [{ expression }] } },
    { kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: metadata.name, validationActions: ["Deny"] } },
  ].map((object) => ({ apiVersion: GROUP, metadata, ...object }));
}

/** Registers the peers just as the guard is registered, but fail-closed, so that none can be passed by. Gives the undoing. */
async function register({ cluster }: Lab, urls: Partial<Record<Name, string>>): Promise<() => Promise<void>> {
  const { webhooks } = await call(cluster, "GET", GUARD_WEBHOOKS);
  const [own, ...rest] = webhooks;
  const peers = Object.entries(urls).map(([name, url]) =>
    configuration(name, {
      ...own,
      name: `${name}.example.com`,
      failurePolicy: "Fail",
      clientConfig: { url, caBundle: GOOD.caBundle },
      namespaceSelector: selector("In", [name]),
    }),
  );
  const objects = [...peers, ...admissionPolicy(own.rules)];
  await cluster.apply([...NAMES.map(namespace), ...objects]);
  const namespaceSelector = selector(
    "NotIn",
    NAMES.filter((name) => name !== "guard"),
  );
  await call(cluster, "PATCH", GUARD_WEBHOOKS, { webhooks: [{ ...own, namespaceSelector }, ...rest] });
  return async () => {
    for (const object of objects) await call(cluster, "DELETE", `${collectionOf(object)}/${object.metadata.name}`);
    await call(cluster, "PATCH", GUARD_WEBHOOKS, { webhooks });
  };
}

/** What each peer adds to the creation of a Service through the apiserver. */
export async function latency(lab: Lab, creates: number): Promise<Figure[]> {
  const { cluster } = lab;
  const [engine, bare] = [await opa(lab), await doNothing(lab)];
  await warmUp(lab, [await leader(lab), engine, bare]);
  const unregister = await register(lab, { opa: engine.url, "do-nothing": bare.url });
  const timed = (name: Name, clusterIP: string) => service(`${name}/timed`, { clusterIP, ports: [{ port: 80 }] });
  for (const name of NAMES) {
    const unrouted = timed(name, "10.108.0.9");
    await eventually(async () => {
      const { status } = await cluster.api("POST", `${collectionOf(unrouted)}?dryRun=All`, unrouted);
      strictEqual(status >= 400 && status < 500, DENIES[name], `${name} answered an unrouted Service with ${status}`);
    });
  }
  let made = 0;
  const create = (name: Name) => async (): Promise<number> => {
    // Not one address for all: the apiserver's repair loop now and then takes a deleted Service's back for a minute.
    const n = made++ % 2 ** 14;
    const object = timed(name, `10.96.${128 + (n >> 8)}.${n & 255}`);
    const started = performance.now();
    await call(cluster, "POST", collectionOf(object), object);
    const took = performance.now() - started;
    await call(cluster, "DELETE", `${collectionOf(object)}/timed`);
    return took;
  };
  const trials = Object.fromEntries(NAMES.map((name) => [name, create(name)])) as Record<Name, () => Promise<number>>;
  await interleaved(creates / 10, trials);
  const callTimes = await timeCalls(lab, {
    guard: "services.reachguard.dev",
    opa: "opa.example.com",
    "do-nothing": "do-nothing.example.com",
  });
  const times = await interleaved(creates, trials, shuffled);
  const calls = await callTimes();
  await unregister();
  await stop(engine, bare);

  const quantiles = [50, 99].map((percent): Figure => {
    const base = quantile(times["no-guard"], percent / 100);
    const added = (name: Name): number => quantile(times[name], percent / 100) - base;
    const each = NAMES.slice(1).map((name) => `${name} ${added(name) < 0 ? "" : "+"}${added(name).toFixed(2)}`);
    const interval = differenceInterval(times.guard, times.opa, percent / 100).map((end) => end.toFixed(2));
    return {
      what: `Latency added to a Service create, p${percent}`,
      // Not a ratio: at p99 either side can come out near zero, or under it.
      value: added("guard") - added("opa"),
      unit: "ms more than OPA",
      target: { atMost: 0 },
      from: `95% interval ${interval.join(" to ")}; no guard ${rounded(base)} ms; ${each.join(", ")}`,
    };
  });
  const from = Object.entries(calls)
    .map(([name, mean]) => `${name} ${rounded(mean)} ms`)
    .join(", ");
  return [
    ...quantiles,
    { what: "Mean time of the webhook call alone", value: calls.guard / calls.opa, unit: "× OPA", from },
  ];
}
