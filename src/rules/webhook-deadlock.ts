import type { Caller } from "../calls/caller.ts";
import { agentWorkloadOf, callSourceOf } from "../calls/egress.ts";
import {
  describeRequest,
  interceptedClusterWrites,
  interceptedNeeds,
  interceptedWrite,
  interceptsPodStartup,
  mayBeRuledOut,
  type PodGroup,
  podsBehind,
  podsOfWorkload,
} from "../calls/interception.ts";
import { registeredCallers } from "../calls/registered-callers.ts";
import type { ClusterView } from "../kube/resource.ts";
import { isServiceMissing } from "../kube/services.ts";
import type { Webhook } from "../kube/webhooks.ts";
import { networkOf } from "../network/active-cni.ts";
import { AGENT, tunnelNameOf } from "../network/platforms/konnectivity.ts";
import { defineCallRule, isAdmission, problemsOfCalls } from "./calls.ts";
import type { Call, CallContext } from "./rule.ts";

/** The search for cycles takes cubic time, and no real cluster has nearly so many. */
const MAX_POD_BLOCKERS = 100;

/** A fail-closed webhook behind a Service. */
type Blocker = Caller & { readonly webhook: Webhook };

function isBlocker<C extends Caller>(caller: C): caller is C & Blocker {
  return caller.failClosed && caller.webhook !== undefined && caller.backend.service !== undefined;
}

/** With its Service gone, nothing is waiting to start: the fault is the missing Service. */
function isOrphaned({ backend: { service } }: Caller, cluster: ClusterView): boolean {
  return service !== undefined && isServiceMissing(cluster, service);
}

/** One way in which a webhook keeps itself from starting. */
interface Deadlock {
  /** Completes "Webhook NAME …". */
  readonly what: string;
  readonly evidence: string;
  /** What the webhook must leave out to end it: a namespace, or a cluster-scoped resource. */
  readonly namespace?: string | undefined;
  readonly resource?: string | undefined;
  /** The objects that are written, as far as their labels are known. */
  readonly written?: PodGroup | undefined;
}

/** Reads each entry's rules and selectors, the labels of the pods that it depends on, and those of namespaces and Nodes. */
export const webhookDeadlock = defineCallRule({
  id: "webhook-deadlock",
  action: "warn",
  since: 1,
  rank: 120,
  subjects: ["WebhookConfiguration"],
  about: {
    finds:
      "A fail-closed webhook that can block what it needs in order to run: its own pods or a Secret or ConfigMap that they need, the pods of the CNI or the tunnel agents, " +
      "writes to Nodes or to the cluster's own Leases, or the pods of a webhook that can block its own.",
    why: "Once its pods are gone, as after a drain or a restart of the cluster, nothing can start them again.",
    passes:
      "Entries whose selectors leave those objects out, and entries whose Service no longer exists. " +
      `Entries with matchConditions are listed as not checked, and so are cycles among more than ${MAX_POD_BLOCKERS} webhooks on pods.`,
    fix: "Leave the namespaces out with a namespaceSelector, and take cluster-scoped resources out of its rules.",
  },
  checkCalls: (calls, context) =>
    problemsOfCalls(calls, (call) => {
      const { cluster, couldNotCheck } = context;
      // In admission the Service may be the next object of the same apply.
      if (!isBlocker(call) || (!isAdmission(call) && isOrphaned(call, cluster))) return undefined;
      const deadlocks = deadlocksOf(call, context);
      const [first] = deadlocks;
      if (!first) return undefined;
      const { name, matchConditions } = call.webhook;
      if (matchConditions.length > 0) {
        couldNotCheck({ subject: `whether ${name} can deadlock`, reason: "its matchConditions are not evaluated" });
        return undefined;
      }
      const isSure = deadlocks.some(({ written }) => !written || !mayBeRuledOut(call.webhook, written, cluster));
      const evidence = deadlocks.map((each) => each.evidence);
      return {
        proof: isSure ? "proven" : "suspected",
        isNew: bringsAny(deadlocks, call, context),
        message: `Webhook ${name} ${first.what}.`,
        evidence: isSure ? evidence : [...evidence, "a label that cannot be seen here may leave these writes out"],
        fix: fixFor(deadlocks),
      };
    }),
});

function deadlocksOf(blocker: Blocker, context: CallContext): Deadlock[] {
  const finders = [ofOwnPods, ofOwnFiles, ofNetwork, ofTunnel, ofClusterWrites];
  return [...finders.flatMap((find) => find(blocker, context.cluster)), ...ofCycles(blocker, context)];
}

/** Whether the entry was free of one of these before the write, as under a narrower selector. */
function bringsAny(deadlocks: readonly Deadlock[], { old }: Call, context: CallContext): boolean {
  if (!old || !isBlocker(old)) return false;
  const before = old.webhook.matchConditions.length > 0 ? [] : deadlocksOf(old, context);
  const isSame = (a: Deadlock, b: Deadlock): boolean => a.what === b.what && a.namespace === b.namespace;
  return deadlocks.some((each) => !before.some((was) => isSame(was, each)));
}

/** One fix for all of them, so that following it leaves none. */
function fixFor(deadlocks: readonly Deadlock[]): string {
  const all = (key: "namespace" | "resource"): string =>
    [...new Set(deadlocks.flatMap((each) => each[key] ?? []))].join(", ");
  const [namespaces, resources] = [all("namespace"), all("resource")];
  return [
    namespaces &&
      `Add a namespaceSelector that leaves ${namespaces} out: kubernetes.io/metadata.name NotIn [${namespaces}].`,
    resources &&
      `No namespaceSelector applies to ${resources}: set scope: Namespaced in the rules, and check cluster-scoped objects in another entry with failurePolicy: Ignore.`,
  ]
    .filter(Boolean)
    .join(" ");
}

function ofOwnPods({ webhook, backend }: Blocker, cluster: ClusterView): Deadlock[] {
  const own = interceptsPodStartup(webhook) && podsBehind(backend, cluster);
  const write = own && interceptedWrite(webhook, own, cluster);
  if (!write) return [];
  const evidence = `it fails closed on ${write} in ${own.namespace}, where ${backend.key} runs`;
  const what = "can block its own pods, so once they are gone they cannot come back";
  // An EndpointSlice has its Service's labels, which are not kept.
  const written = write.endsWith("endpointslices") ? { namespace: own.namespace, labels: {}, partial: true } : own;
  return [{ what, evidence, namespace: own.namespace, written }];
}

function ofOwnFiles({ webhook, backend }: Blocker, cluster: ClusterView): Deadlock[] {
  const namespace = backend.service?.namespace ?? "";
  return interceptedNeeds(webhook, backend, cluster).map((need) => {
    const [kind, name] = need.split("/");
    return {
      what: `can block a ${kind} that its own pods need, so once that is gone nothing can create it and they cannot start`,
      evidence: `it fails closed on CREATE of the ${kind} ${namespace}/${name}`,
      namespace,
      written: { namespace, labels: {}, partial: true },
    };
  });
}

function ofNetwork({ webhook }: Blocker, cluster: ClusterView): Deadlock[] {
  const network = interceptsPodStartup(webhook) ? networkOf(cluster) : undefined;
  if (!network?.known) return [];
  const what = `can block the pods of ${network.value.name}, which calls to it depend on`;
  return network.value.agents.flatMap((agent) => {
    const { namespace, name } = agent;
    const written = podsOfWorkload(agent, cluster);
    const write = interceptedWrite(webhook, written, cluster);
    return write ? { what, evidence: `it fails closed on ${write} for ${namespace}/${name}`, namespace, written } : [];
  });
}

function ofTunnel({ webhook }: Blocker, cluster: ClusterView): Deadlock[] {
  if (!interceptsPodStartup(webhook)) return [];
  const source = callSourceOf(cluster);
  const [running] = source.known && source.value.kind === "agents" ? source.value.pods : [];
  // Once the deadlock has struck there are no agents, and only their workload is left.
  const agent = running ?? agentWorkloadOf(cluster)?.spec.template;
  const { namespace } = AGENT;
  const written = agent && { namespace, labels: agent.metadata.labels };
  const write = written && interceptedWrite(webhook, written, cluster);
  if (!write) return [];
  const what = `can block the agents of ${tunnelNameOf(cluster)}, which carry the calls to it`;
  return [{ what, evidence: `it fails closed on ${write} for the agents in ${namespace}`, namespace, written }];
}

function ofClusterWrites({ webhook, backend }: Blocker, cluster: ClusterView): Deadlock[] {
  const writes = interceptedClusterWrites(webhook, cluster);
  // A Service with no selector leads to a server outside the cluster, which needs none of these.
  if (writes.length === 0 || !podsBehind(backend, cluster)) return [];
  return writes.map((write) => {
    const { resource, namespace, without } = write;
    return {
      what: `can block writes to ${resource}, which the cluster needs before the webhook's own pods can serve`,
      evidence: `it fails closed on ${describeRequest(write)}${namespace ? ` in ${namespace}` : ""}, without which ${without}`,
      ...(namespace ? { namespace, written: { namespace, labels: {} } } : { resource }),
    };
  });
}

/** The webhooks that can keep some pod from starting. */
function podBlockersIn(cluster: ClusterView): Blocker[] {
  return registeredCallers(cluster)
    .filter(isBlocker)
    .filter(({ webhook }) => interceptsPodStartup(webhook) && webhook.matchConditions.length === 0)
    .filter((each) => !isOrphaned(each, cluster));
}

/** A cycle for each webhook whose pods `start` blocks, and from which a chain of others leads back. */
function ofCycles(start: Blocker, { cluster, couldNotCheck }: CallContext): Deadlock[] {
  if (!interceptsPodStartup(start.webhook)) return [];
  const blockers = cluster.derive(podBlockersIn);
  if (blockers.length > MAX_POD_BLOCKERS) {
    const reason = `more than ${MAX_POD_BLOCKERS} fail-closed webhooks match pods`;
    couldNotCheck({ subject: "whether webhooks block each other's pods", reason });
    return [];
  }
  const others = blockers.filter((each) => each.backend.key !== start.backend.key);
  const podsOf = new Map([start, ...others].map((each) => [each, podsBehind(each.backend, cluster)]));
  const blocks = (from: Blocker, to: Blocker): boolean => {
    const group = podsOf.get(to);
    return group !== undefined && interceptedWrite(from.webhook, group, cluster) !== undefined;
  };
  // Breadth-first search, backwards from `start`: iterating over a Map also visits the entries added meanwhile.
  const chains = new Map<Blocker, Blocker[]>([[start, [start]]]);
  for (const [head, chain] of chains) {
    for (const other of others) if (!chains.has(other) && blocks(other, head)) chains.set(other, [other, ...chain]);
  }
  return [...chains]
    .filter(([head]) => head !== start && blocks(start, head))
    .map(([head, chain]) => ({
      what: "is in a cycle of webhooks that can block each other's pods",
      evidence: `each blocks the pods of the next: ${[start, ...chain].map(({ webhook }) => webhook.name).join(", ")}`,
      namespace: podsOf.get(head)?.namespace,
    }));
}
