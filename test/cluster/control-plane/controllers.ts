import { join } from "node:path";
import type { ApiClient } from "../client/api.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Credentials } from "./credentials.ts";

export async function startControllers(sandbox: Sandbox, api: ApiClient, { files }: Credentials): Promise<void> {
  const flags = [
    `--kubeconfig=${join(sandbox.dir, "kubeconfig")}`,
    "--leader-elect=false",
    "--secure-port=0",
    "--kube-api-qps=200",
    "--kube-api-burst=400",
  ];
  await sandbox.startDaemon({ name: "kube-scheduler", command: ["kube-scheduler", ...flags] });
  await sandbox.startDaemon({
    name: "kube-controller-manager",
    command: [
      "kube-controller-manager",
      ...flags,
      `--service-account-private-key-file=${files.serviceAccountKey}`,
      `--root-ca-file=${files.ca}`,
      // It would otherwise create this folder under /usr.
      `--flex-volume-plugin-dir=${sandbox.statePath("flex-volumes")}`,
    ],
    // No Pod can start before these two exist.
    ready: async () => {
      await api.expect("GET", "/api/v1/namespaces/default/serviceaccounts/default");
      await api.expect("GET", "/api/v1/namespaces/default/configmaps/kube-root-ca.crt");
    },
  });
}
