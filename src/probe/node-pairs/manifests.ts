// The pods of a mesh test. They run the pause image and do nothing: it is their kubelet that connects, to run their probes.
import { GROUP } from "../../kube/names.ts";
import { unusedPort } from "../endpoint.ts";
import type { NodePairNode } from "./sample.ts";

/** Usually exempt from Pod Security, and from the webhooks that a broken pod network takes down. */
export const NODE_PAIRS_NAMESPACE = "kube-system";
export const NODE_PAIRS_LABEL = `${GROUP}/mesh`;

/** The pods of a run that was killed stop by themselves after this long. */
const LIFETIME_SECONDS = 600;
const PROBE_TIMING = { timeoutSeconds: 3, periodSeconds: 4 };
/** Enough that the kubelet never stops a container for its failing probe. */
const MAX_PROBE_FAILURES = LIFETIME_SECONDS;
/** The user of the pause image. */
const NOBODY = 65535;

/** A node with its target pod's address. */
export interface Target extends NodePairNode {
  readonly podIP: string;
}

/** A pod on the pod network, on which nothing listens. A refused connection shows that the path to it works. */
export function targetPod(node: string, image: string): object {
  return pod(node, "target", { containers: [container("target", image)] });
}

/**
 * A host-network pod with a container for each target. Its readiness probe connects to the target's node. Its liveness
 * probe connects to the target's pod and always fails, and the `Unhealthy` Event says how.
 */
export function sourcePod(node: string, image: string, targets: readonly Target[]): object {
  const containers = targets.map(({ address, port, podIP }, index) => ({
    ...container(containerName(index), image),
    readinessProbe: { tcpSocket: { host: address, port }, ...PROBE_TIMING },
    livenessProbe: {
      tcpSocket: { host: podIP, port: unusedPort() },
      ...PROBE_TIMING,
      failureThreshold: MAX_PROBE_FAILURES,
    },
  }));
  return pod(node, "source", { hostNetwork: true, containers });
}

export function containerName(targetIndex: number): string {
  return `to-${targetIndex}`;
}

function container(name: string, image: string): object {
  const securityContext = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };
  return { name, image, imagePullPolicy: "Never", securityContext };
}

function pod(nodeName: string, role: string, spec: object): object {
  return {
    apiVersion: "v1",
    kind: "Pod",
    metadata: {
      generateName: `reachguard-mesh-${role}-`,
      namespace: NODE_PAIRS_NAMESPACE,
      labels: { [NODE_PAIRS_LABEL]: role, "sidecar.istio.io/inject": "false" },
    },
    spec: {
      nodeName,
      restartPolicy: "Never",
      activeDeadlineSeconds: LIFETIME_SECONDS,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      tolerations: [{ operator: "Exists" }],
      securityContext: { runAsNonRoot: true, runAsUser: NOBODY, seccompProfile: { type: "RuntimeDefault" } },
      ...spec,
    },
  };
}
