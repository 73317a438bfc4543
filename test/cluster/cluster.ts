import { randomUUID } from "node:crypto";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { join } from "node:path";
import type { ApiOptions, ApiResponse } from "./client/api.ts";
import { fetchInside, type HttpRequest, type Trust } from "./client/http.ts";
import type { Apiserver } from "./control-plane/apiserver.ts";
import { writeKubeconfig } from "./control-plane/kubeconfig.ts";
import type { ControlPlane } from "./control-plane/start.ts";
import { drop, type Hook, tunnelTo, type Undo } from "./network/faults.ts";
import type { ApiserverHost, Host, NodeName } from "./network/hosts.ts";
import { removeCgroups } from "./nodes/cgroups.ts";
import { containerIds, loadImage } from "./nodes/node.ts";
import type { Child, Result } from "./sandbox/child.ts";
import type { RunOptions, Sandbox, SpawnOptions } from "./sandbox/sandbox.ts";

/** A running cluster, as a test sees it. */
export class Cluster {
  /** A folder that programs inside and outside both see. The logs are in its `logs/`. */
  readonly dir: string;
  /** The administrator's. Its address is valid inside. */
  readonly kubeconfig: string;
  /** The URL of the apiserver on cp, and its CA in PEM. */
  readonly server: string;
  readonly ca: string;
  /** If false, the cluster is on this machine's loopback, and nothing may dial a ClusterIP, a pod or a node. */
  readonly sealed: boolean;
  /** The hosts that run a kubelet. */
  readonly nodes: readonly NodeName[];
  readonly #sandbox: Sandbox;
  readonly #controlPlane: ControlPlane;

  constructor(sandbox: Sandbox, controlPlane: ControlPlane, nodes: NodeName[]) {
    this.dir = sandbox.dir;
    this.kubeconfig = join(sandbox.dir, "kubeconfig");
    this.server = controlPlane.cp.url;
    this.ca = controlPlane.credentials.ca;
    this.sealed = sandbox.sealed;
    this.nodes = nodes;
    this.#sandbox = sandbox;
    this.#controlPlane = controlPlane;
  }

  /** Runs a program inside, to its end. No exit status makes it throw. */
  run(program: string, args: string[] = [], options?: RunOptions): Promise<Result> {
    return this.#sandbox.run([program, ...args], options);
  }

  /** Starts a program inside. Its output is also kept in the logs. */
  spawn(program: string, args: string[] = [], options?: SpawnOptions): Child {
    return this.#sandbox.spawn([program, ...args], options);
  }

  kubectl(args: string[], options?: RunOptions): Promise<Result> {
    return this.run("kubectl", args, options);
  }

  /** `kubectl apply` of YAML, an object or several. Throws if any is refused. */
  apply(manifests: string | object | object[], extraArgs: string[] = []): Promise<Result> {
    const documents = [manifests].flat().map((item) => (typeof item === "string" ? item : JSON.stringify(item)));
    const input = documents.map((document) => `---\n${document}\n`).join("");
    return this.#sandbox.check(["kubectl", "apply", "-f", "-", ...extraArgs], { input });
  }

  /** One request to an apiserver, as the administrator unless the options say otherwise. No status makes it throw. */
  api(
    method: string,
    path: string,
    body?: unknown,
    options: ApiOptions & { apiserver?: ApiserverHost } = {},
  ): Promise<ApiResponse> {
    return this.#apiserver(options.apiserver).client.request(method, path, body, options);
  }

  /** One HTTP or HTTPS request from cp. */
  fetch(url: string, options: HttpRequest & Trust = {}): Promise<Response> {
    return fetchInside(this.#sandbox, url, options);
  }

  /** A TCP connection from cp. */
  connect(port: number, address = "127.0.0.1"): Promise<Socket> {
    return this.#sandbox.connect(address, port);
  }

  /** A token for a ServiceAccount that exists. */
  async tokenFor(namespace: string, serviceAccount: string): Promise<string> {
    const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${serviceAccount}/token`;
    const { status } = await this.#apiserver().client.expect("POST", path, { spec: { expirationSeconds: 86_400 } });
    return status.token;
  }

  /** The path of a kubeconfig with the rights of a ServiceAccount that exists. */
  async kubeconfigFor(namespace: string, serviceAccount: string, { server = this.server } = {}): Promise<string> {
    const token = await this.tokenFor(namespace, serviceAccount);
    return writeKubeconfig(join(this.dir, `kubeconfig-${randomUUID()}`), { server, ca: this.ca, token, namespace });
  }

  stopApiserver(host?: ApiserverHost): Promise<void> {
    return this.#apiserver(host).stop();
  }

  startApiserver(host?: ApiserverHost): Promise<void> {
    return this.#apiserver(host).start();
  }

  /** The extra flags last until it is next stopped. */
  async restartApiserver(host?: ApiserverHost, extraFlags: string[] = []): Promise<void> {
    await this.stopApiserver(host);
    await this.#apiserver(host).start(extraFlags);
  }

  /** Drops the packets that an nftables expression matches, as in `drop("w1", "forward", "tcp dport 8443")`. */
  drop(host: Host, hook: Hook, match: string): Promise<Undo> {
    return drop(this.#sandbox, { host, hook, match });
  }

  /** The same, but the sender is told, so that a connection is refused. */
  reject(host: Host, hook: Hook, match: string): Promise<Undo> {
    return drop(this.#sandbox, { host, hook, match, verdict: "reject" });
  }

  /** The node stays Ready, and its pods become unreachable. */
  cutTunnel(node: NodeName): Promise<Undo> {
    return drop(this.#sandbox, tunnelTo(node));
  }

  /** Gives every node the image in a Docker or OCI archive. */
  async loadImage(archive: string): Promise<void> {
    if (this.nodes.length === 0) throw new Error("this cluster has no nodes to load an image into");
    await Promise.all(this.nodes.map((node) => loadImage(this.#sandbox, node, archive)));
  }

  /** Ends every process, and removes the folder unless it is to be kept, as it is under TEST_CLUSTER_LOGS. */
  async stop({ keepLogs = Boolean(process.env.TEST_CLUSTER_LOGS) } = {}): Promise<void> {
    this.#controlPlane.cp.client.close();
    this.#controlPlane.cp2?.client.close();
    const containers = await Promise.all(this.nodes.map((node) => containerIds(this.#sandbox, node)));
    await this.#sandbox.close();
    await removeCgroups(containers.flat());
    await rm(keepLogs ? this.#sandbox.statePath() : this.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  #apiserver(host: ApiserverHost = "cp"): Apiserver {
    const apiserver = this.#controlPlane[host];
    if (!apiserver) throw new Error(`no apiserver runs on ${host}; start the cluster with apiservers: 2`);
    return apiserver;
  }
}
