import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { text as readAll } from "node:stream/consumers";
import { timeOf } from "../kube/metadata.ts";
import { fields, text } from "../util/decode.ts";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.ts";
import type { LoginTurn } from "./logins.ts";

const CONFIG_EXTENSION = "client.authentication.k8s.io/exec";

const readOutput = fields({
  status: fields({ token: text, clientCertificateData: text, clientKeyData: text, expirationTimestamp: text }),
});
export type ExecCredential = ReturnType<typeof readOutput>["status"];

/** Runs a plugin when its turn comes, and gives its output. `command` tells one plugin from another. */
export type InTurn = (command: string, plugin: (turn: LoginTurn) => Promise<string>) => Promise<string>;

/** A kubeconfig's credential plugin. As in kubectl, it runs again only when its credential has expired or was refused. */
export class ExecPlugin {
  readonly #exec: NonNullable<UserEntry["exec"]>;
  readonly #cluster: ClusterEntry;
  readonly #inTurn: InTurn | undefined;
  #credential: ExecCredential | undefined;
  /** Requests share one run, since a plugin may open a browser or ask for a password. */
  #running: Promise<ExecCredential> | undefined;

  constructor(exec: NonNullable<UserEntry["exec"]>, cluster: ClusterEntry, inTurn?: InTurn) {
    this.#inTurn = inTurn;
    this.#exec = exec;
    this.#cluster = cluster;
  }

  async credential(): Promise<ExecCredential> {
    const expiry = timeOf(this.#credential?.expirationTimestamp) ?? Number.POSITIVE_INFINITY;
    if (this.#credential && Date.now() < expiry) return this.#credential;
    this.#running ??= this.#run().finally(() => {
      this.#running = undefined;
    });
    this.#credential = await this.#running;
    return this.#credential;
  }

  forget(): void {
    this.#credential = undefined;
  }

  async #run(): Promise<ExecCredential> {
    const { interactiveMode, provideClusterInfo } = this.#exec;
    const interactive = interactiveMode !== "Never" && process.stdin.isTTY === true;
    if (interactiveMode === "Always" && !interactive) throw this.#failure("needs a terminal on standard input");
    const spec = { interactive, cluster: provideClusterInfo ? this.#clusterInfo() : undefined };
    const plugin = (turn?: LoginTurn): Promise<string> => this.#spawn(spec, turn);
    const credential = parseOutput(await (this.#inTurn?.(JSON.stringify([this.#exec, spec]), plugin) ?? plugin()));
    if (!credential?.token && !credential?.clientCertificateData)
      throw this.#failure("printed no token or certificate");
    return credential;
  }

  async #spawn(spec: { readonly interactive: boolean }, turn: LoginTurn | undefined): Promise<string> {
    const { apiVersion, command, args, env, installHint } = this.#exec;
    const child = spawn(command, args, {
      stdio: [spec.interactive ? "inherit" : "ignore", "pipe", turn?.relay ? "pipe" : "inherit"],
      signal: turn?.timeLimit,
      env: {
        ...process.env,
        ...Object.fromEntries(env.map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion, spec }),
      },
    });
    if (child.stderr) turn?.relay?.(child.stderr);
    try {
      const [output, [status, signal]] = await Promise.all([readAll(child.stdout as Socket), once(child, "exit")]);
      if (status === 0) return output;
      throw this.#failure(signal ? `was ended by ${signal}` : `failed with exit status ${status}`);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      if (code === "ABORT_ERR") throw this.#failure("did not finish within the time limit");
      if (code === "ENOENT") throw this.#failure(`was not found. ${installHint ?? ""}`.trim());
      throw code ? this.#failure(`cannot run: ${code}`) : error;
    } finally {
      // The plugin may ignore its signal, or leave a process behind that holds its pipes. Neither may keep this one alive.
      for (const handle of [child, child.stdout as Socket, child.stderr as Socket | null]) handle?.unref();
    }
  }

  #failure(problem: string): Error {
    return new Error(`the kubeconfig's exec plugin ${this.#exec.command} ${problem}`);
  }

  #clusterInfo(): object {
    const { extensions, "certificate-authority": caFile, ...cluster } = this.#cluster;
    return {
      ...cluster,
      ...(caFile && { "certificate-authority-data": readFileSync(caFile, "base64") }),
      config: extensions.find(({ name }) => name === CONFIG_EXTENSION)?.extension ?? null,
    };
  }
}

/** The parser's own error would quote the output, which may hold a token. */
function parseOutput(output: string): ExecCredential | undefined {
  try {
    return readOutput(JSON.parse(output)).status;
  } catch {
    return undefined;
  }
}
