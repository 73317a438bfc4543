// The faults of a Service that sends calls to a port which its pods do not declare.

import { podsOf } from "../../calls/endpoints.ts";
import {
  type ContainerPort,
  declaredPorts,
  declares,
  describePod,
  describePort,
  type PodLike,
  portNamed,
  targetPortOf,
  workloadNameOf,
} from "../../calls/pod-ports.ts";
import { isReady } from "../../kube/nodes.ts";
import type { ClusterView } from "../../kube/resource.ts";
import { describeLabels } from "../../kube/selector.ts";
import { servicesSelecting } from "../../kube/services.ts";
import { listed } from "../../util/text/phrases.ts";
import { type Check, calledPods, expectedPods, ofService } from "../facts.ts";
import { cannotCall } from "../fault.ts";

/** Many pods declare only such ports and leave their server's out, so these say nothing about where it listens. */
const AUXILIARY_PORT = /metric|prom|health|probe|ready|live|pprof|debug|admin|linkerd/;

/** The pod's declared ports, without those that have another use: by their name, or as some Service's targetPort. */
function portsThatMayServe(pod: PodLike, cluster: ClusterView): ContainerPort[] {
  const taken = servicesSelecting(cluster, pod.metadata.namespace, pod.metadata.labels).flatMap(({ spec }) =>
    spec.ports.map(({ port, targetPort }) => targetPort || port),
  );
  return declaredPorts(pod).filter(
    ({ name = "", containerPort }) =>
      !AUXILIARY_PORT.test(name) && !taken.some((each) => each === name || each === containerPort),
  );
}

/** "pod shop/checker-7d9f declares 8443 (https) and 8080". */
export function describeDeclared(pod: PodLike): string {
  return `${describePod(pod)} declares ${listed(declaredPorts(pod).map(describePort), 6) || "no port"}`;
}

/** Only a suspicion: a pod may listen on a port that it does not declare. */
export const targetPortUndeclared: Check = ofService((facts) => {
  const called = calledPods(facts);
  const [first] = called;
  if (!first || called.some(({ pod, port }) => declares(pod, port))) return undefined;
  const serving = portsThatMayServe(first.pod, facts.cluster);
  if (serving.length === 0) return undefined;
  const offered = serving.map(({ containerPort }) => containerPort).join(" or ");
  return {
    proof: "suspected",
    cause: "connection-refused",
    ...cannotCall(facts.target, `the Service sends calls to port ${first.port}, which its pods do not declare`),
    evidence: [describeDeclared(first.pod)],
    fix: `Set the Service's targetPort to ${offered}. If the server does listen on ${first.port}, declare that port in the pod.`,
  };
});

/** A pod that lacks a named targetPort never becomes an endpoint, however Ready it is. */
export const targetPortUnnamed: Check = ofService((facts) => {
  const { target, service, endpoints, cluster } = facts;
  const name = targetPortOf(cluster, service, target.port);
  if (typeof name === "number" || endpoints.length > 0) return undefined;
  const expected = expectedPods(facts);
  const [first] = expected;
  if (!first || expected.some((pod) => portNamed(pod, name) !== undefined)) return undefined;
  return {
    proof: podsOf(cluster, service).some(isReady) ? "proven" : "suspected",
    excusable: true,
    cause: "no-endpoints",
    ...cannotCall(target, `none of its pods has a port named ${name}, which is the Service's targetPort`),
    evidence: [describeDeclared(first)],
    fix: "Set the Service's targetPort to the name or the number of the port on which the server listens.",
  };
});

/** Pods of another workload share the calls, and cannot answer them. */
export const selectsOtherPods: Check = ofService((facts) => {
  const called = calledPods(facts);
  const servers = new Set(called.filter(({ pod, port }) => declares(pod, port)).map(({ pod }) => workloadNameOf(pod)));
  const strays = called.filter(({ pod }) => !servers.has(workloadNameOf(pod)));
  const [first] = strays;
  if (!first || servers.size === 0) return undefined;
  const owners = listed([...new Set(strays.map(({ pod }) => workloadNameOf(pod)))]);
  return {
    proof: "suspected",
    cause: "connection-refused",
    message: `Some calls to ${facts.backend.key} are likely to fail: the Service also selects the pods of ${owners}, which do not declare port ${first.port}.`,
    evidence: [`its selector is ${describeLabels(facts.service.spec.selector)}`, describeDeclared(first.pod)],
    fix: `Add a label to the Service's selector that only the pods of ${listed([...servers])} have.`,
  };
});
