// The real guard beside a test cluster: the manifests that users get, the built program, and the rights of its ServiceAccount.
import { randomUUID } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type Child, type Cluster, eventually, freePort, type Host } from "../cluster/index.ts";
import { IMAGE_NODE_FLAGS } from "../image-flags.ts";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const MAIN = join(ROOT, "dist/main.js");
export const NAMESPACE = "kube-reachguard";
export const REACHABILITY = "/apis/reachguard.dev/v1alpha1/reachabilities/cluster";

export interface GuardOptions {
  /** The fields of a GuardPolicy. */
  policy?: object;
  args?: string[];
  host?: Host;
  /** In place of the ServiceAccount's own. */
  kubeconfig?: string;
}

export function manifest(name: string): string {
  return readFileSync(join(ROOT, "webhook-config", `${name}.yaml`), "utf8");
}

export class Guard {
  process!: Child;
  readonly cluster: Cluster;
  readonly port: number;
  readonly healthPort: number;
  readonly policyFile: string;
  readonly #options: GuardOptions;

  constructor(cluster: Cluster, [port, healthPort]: [number, number], options: GuardOptions) {
    this.cluster = cluster;
    this.port = port;
    this.healthPort = healthPort;
    this.policyFile = join(cluster.dir, `policy-${randomUUID()}.yaml`);
    this.#options = options;
    this.writePolicy(options.policy ?? {});
  }

  /** Starts the program, and does not wait for it. */
  async launch(main = MAIN): Promise<void> {
    const { args = [], host, kubeconfig } = this.#options;
    const flags = {
      kubeconfig: kubeconfig ?? (await this.cluster.kubeconfigFor(NAMESPACE, "kube-reachguard")),
      policy: this.policyFile,
      bind: "127.0.0.1",
      port: this.port,
      "health-port": this.healthPort,
      "tls-secret": "kube-reachguard-self-signed",
      "tls-name": "127.0.0.1",
      drain: 0,
    };
    const all = [...Object.entries(flags).map(([name, value]) => `--${name}=${value}`), ...args];
    this.process = this.cluster.spawn(
      "node",
      [...IMAGE_NODE_FLAGS, main, "serve", ...all, ...(this.cluster.sealed ? [] : ["--no-probe"])],
      {
        host,
      },
    );
  }

  /** Starts the program, and waits until its self-test passes. */
  async start(): Promise<void> {
    await this.launch();
    await eventually(() => /"passed":true/.test(this.process.stdout) || !this.process.running, {
      timeout: 90_000,
    }).catch(() => {});
    if (!/"passed":true/.test(this.process.stdout))
      throw new Error(`the guard did not come up:\n${this.process.output}`);
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    this.process.kill(signal);
    await this.process.exited;
  }

  /** Replaces the file, with fields or with raw text, and does not wait. */
  writePolicy(policy: object | string): void {
    const whole = { apiVersion: "reachguard.dev/v1alpha1", kind: "GuardPolicy", ...(policy as object) };
    writeFileSync(`${this.policyFile}.new`, typeof policy === "string" ? policy : JSON.stringify(whole));
    renameSync(`${this.policyFile}.new`, this.policyFile);
  }

  /** Replaces the policy with one that differs, and waits until the gate has it. */
  async setPolicy(policy: object): Promise<void> {
    const before = (await this.status()).policy;
    this.writePolicy(policy);
    await eventually(async () => (await this.status()).policy !== before);
  }

  /** The status of the Reachability object. */
  async status() {
    return (await this.cluster.api("GET", REACHABILITY)).body.status ?? {};
  }

  async condition(type = "Enforcing"): Promise<{ status: string; reason: string; message: string } | undefined> {
    return (await this.status()).conditions?.find((condition: { type: string }) => condition.type === type);
  }

  health(path: string): Promise<Response> {
    return this.cluster.fetch(`http://127.0.0.1:${this.healthPort}${path}`);
  }

  /** The value of one series, such as `reachguard_findings{rule="range-overlap",action="warn"}`. */
  async metric(series: string): Promise<number | undefined> {
    const lines = (await (await this.health("/metrics")).text()).split("\n");
    const line = lines.find((each) => each.startsWith(`${series} `));
    return line === undefined ? undefined : Number(line.slice(series.length));
  }
}

/** Applies everything in webhook-config/ but the workload, with the webhook's port changed to a free one. */
export async function installGuard(cluster: Cluster, options: GuardOptions = {}): Promise<Guard> {
  const guard = new Guard(cluster, [await freePort(), await freePort()], options);
  await cluster.apply(["namespace", "crd", "rbac", "state"].map(manifest));
  await cluster.kubectl(["wait", "--for=condition=Established", "crd/reachabilities.reachguard.dev"]);
  const names = ["limits", "gate", "webhook", "allocation"];
  await cluster.apply(names.map((name) => manifest(name).replaceAll("127.0.0.1:10290", `127.0.0.1:${guard.port}`)));
  return guard;
}

export async function startGuard(cluster: Cluster, options: GuardOptions = {}): Promise<Guard> {
  const guard = await installGuard(cluster, options);
  await guard.start();
  return guard;
}
