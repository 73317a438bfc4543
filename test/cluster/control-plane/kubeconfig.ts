import { writeFile } from "node:fs/promises";
import { stringify } from "yaml";

export interface Access {
  server: string;
  ca: string;
  token: string;
  namespace?: string;
}

export async function writeKubeconfig(path: string, { server, ca, token, namespace }: Access): Promise<string> {
  const name = "test";
  const config = {
    apiVersion: "v1",
    kind: "Config",
    "current-context": name,
    clusters: [{ name, cluster: { server, "certificate-authority-data": Buffer.from(ca).toString("base64") } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  };
  await writeFile(path, stringify(config), { mode: 0o600 });
  return path;
}
