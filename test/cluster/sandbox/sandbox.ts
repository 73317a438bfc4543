import { readFileSync } from "node:fs";
import type { Socket } from "node:net";
import { basename, join } from "node:path";
import { eventually } from "../eventually.ts";
import type { Host } from "../network/hosts.ts";
import type { Channel } from "./channel.ts";
import type { Child, Result } from "./child.ts";
import { clusterEnvironment } from "./environment.ts";

export interface SpawnOptions {
  /** Whose network the program is in; `cp` by default. */
  host?: Host;
  /** Added to the cluster's environment; `undefined` unsets. */
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  input?: string;
}

export interface RunOptions extends SpawnOptions {
  /** Milliseconds until SIGKILL; two minutes by default. */
  timeout?: number;
}

export interface Daemon extends SpawnOptions {
  /** Names its log. */
  name: string;
  command: string[];
  ready?: () => unknown;
}

/** Generous, because several clusters may start at once on two cores. */
export const START_TIMEOUT = 180_000;

/** Where the cluster's programs run: sealed namespaces, or the machine itself. */
export class Sandbox {
  readonly dir: string;
  readonly sealed: boolean;
  readonly #channel: Channel;
  #spawned = 0;

  constructor(channel: Channel, dir: string, sealed: boolean) {
    this.#channel = channel;
    this.dir = dir;
    this.sealed = sealed;
  }

  /** A path for bulky data. In a sealed cluster it is in memory, and visible only inside. */
  statePath(...parts: string[]): string {
    return join(this.dir, "state", ...parts);
  }

  networkOf(host: Host): string {
    return host === "cp" ? "/proc/1/ns/net" : this.statePath(`${host}.net`);
  }

  spawn(command: string[], options: SpawnOptions = {}): Child {
    const log = this.#logFile(`${basename(command[0] ?? "")}-${++this.#spawned}`);
    return this.#channel.spawn(this.#order(command, options), log);
  }

  async run(command: string[], options: RunOptions = {}): Promise<Result> {
    const child = this.#channel.spawn(this.#order(command, options));
    const timer = setTimeout(() => child.kill("SIGKILL"), options.timeout ?? 120_000);
    return child.exited.finally(() => clearTimeout(timer));
  }

  /** Like `run`, but throws unless the program succeeds. */
  async check(command: string[], options: RunOptions = {}): Promise<Result> {
    const result = await this.run(command, options);
    if (result.code !== 0) throw new Error(`${command.join(" ")} exited with ${result.code}: ${result.stderr.trim()}`);
    return result;
  }

  /** Starts a server and waits until it is ready. If it exits first, the error quotes the end of its log. */
  async startDaemon({ name, command, ready = () => true, ...options }: Daemon): Promise<Child> {
    const logFile = this.#logFile(name);
    const child = this.#channel.spawn({ ...this.#order(command, options), logFile });
    const died = new AbortController();
    void child.exited.then(({ code, stderr }) => died.abort(new Error(`it exited with ${code} ${stderr}`.trim())));
    try {
      await child.pid;
      await eventually(ready, { timeout: START_TIMEOUT, signal: died.signal });
      return child;
    } catch (cause) {
      const tail = readFileSync(logFile, { encoding: "utf8", flag: "a+" }).trim().split("\n").slice(-5).join("\n");
      throw new Error(`${name} did not start: ${(cause as Error).message}\n${tail}`, { cause });
    }
  }

  connect(address: string, port: number): Promise<Socket> {
    return this.#channel.connect(address, port);
  }

  close(): Promise<void> {
    return this.#channel.close();
  }

  #logFile(name: string): string {
    return join(this.dir, "logs", `${name}.log`);
  }

  #order(command: string[], { host = "cp", env, cwd = process.cwd(), input }: SpawnOptions) {
    if (host !== "cp" && !this.sealed) throw new Error(`a cluster on loopback has no host ${host}`);
    // With no PID namespace to enter, nsenter replaces itself with the program, so signals reach it.
    const [program = "", ...args] = host === "cp" ? command : ["nsenter", `--net=${this.networkOf(host)}`, ...command];
    return { program, args, cwd, input, env: { ...clusterEnvironment(this.dir, process.env), ...env } };
  }
}
