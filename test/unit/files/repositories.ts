import { execFile } from "node:child_process";
import { dirname } from "node:path";
import { condaProgram } from "../../cluster/index.ts";
import { apiPrograms } from "../../cluster/programs/kubernetes.ts";
import { VERSIONS } from "../../cluster/programs/versions.ts";
import { MAIN } from "../cli/reachguard.ts";

/** A PATH with a real kubectl and a real Helm. */
export async function renderers(helmVersion = 3): Promise<string> {
  const [{ kubectl }, helm] = await Promise.all([
    apiPrograms(VERSIONS.current),
    condaProgram(`kubernetes-helm=${helmVersion}`, "helm"),
  ]);
  return `${dirname(kubectl)}:${dirname(helm)}`;
}

/** Runs `check` without blocking, so that a server in the test's own process can answer. */
export function checkIn(cwd: string, env: object, ...args: string[]) {
  return new Promise<{ status; stdout; stderr; findings; unknown }>((resolve) => {
    const line = [MAIN, "check", ...(args.length > 0 ? args : ["."]), "-o", "json"];
    execFile(process.execPath, line, { cwd, env: { ...env } }, (error, stdout, stderr) => {
      const { findings = [], unknown = [] } = JSON.parse(stdout || "{}");
      const lines = unknown.map(({ subject, reason }) => `${subject}: ${reason}`);
      resolve({ status: error?.code ?? 0, stdout, stderr, findings, unknown: lines });
    });
  });
}

export const service = (port: number | string, name = "gate") => `apiVersion: v1
kind: Service
metadata:
  name: ${name}
  namespace: shop
spec:
  ports:
    - port: ${port}
`;

export const webhook = (port = 443) => `apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: gate
webhooks:
  - name: gate.example.com
    clientConfig:
      service: {name: gate, namespace: shop, port: ${port}}
    rules:
      - {apiGroups: [example.com], apiVersions: [v1], operations: [CREATE], resources: [widgets]}
`;

export const kubeadm = (pods: string) => `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
networking: {serviceSubnet: 10.96.0.0/12, podSubnet: ${pods}}
`;

export const CHART = "apiVersion: v2\nname: gate\nversion: 1.0.0\n";
