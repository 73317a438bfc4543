import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { searchPath } from "../programs/path.ts";
import { Child } from "./child.ts";
import type { Order, Reply, SpawnOrder } from "./protocol.ts";

/** Starts the holder behind `wrapper`, the command that makes its namespaces. */
export async function openChannel(dir: string, wrapper: string[]): Promise<Channel> {
  const script = join(dir, "holder.mjs");
  // Compiled first, because Node.js 20 runs no TypeScript.
  await build({ entryPoints: [fileURLToPath(new URL("holder.ts", import.meta.url))], outfile: script });
  const [program = "", ...args] = [...wrapper, process.execPath, script];
  const log = openSync(join(dir, "logs", "holder.log"), "a");
  const holder = spawn(program, args, {
    detached: true,
    env: { PATH: searchPath() },
    stdio: ["ignore", log, log, "ipc"],
  });
  closeSync(log);
  return new Channel(holder);
}

/** The caller's end of the line to the holder. */
export class Channel {
  readonly #holder: ChildProcess;
  readonly #waiting = new Map<number, (reply: Reply, socket?: Socket) => void>();
  readonly #gone: Promise<void>;
  #lastId = 0;

  constructor(holder: ChildProcess) {
    this.#holder = holder;
    holder.on("message", (reply: Reply, socket) => this.#deliver(reply, socket as Socket | undefined));
    this.#gone = new Promise<unknown>((resolve) => holder.on("exit", resolve).on("error", resolve)).then(() => {
      for (const id of this.#waiting.keys()) this.#deliver({ type: "exited", id, code: null, signal: "SIGKILL" });
    });
  }

  spawn(order: Omit<SpawnOrder, "type" | "id">, copyTo?: string): Child {
    const id = ++this.#lastId;
    const child = new Child((signal) => this.#send({ type: "kill", id, signal }), copyTo);
    this.#waiting.set(id, (reply) => child.receive(reply));
    this.#send({ ...order, type: "spawn", id });
    return child;
  }

  connect(address: string, port: number): Promise<Socket> {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#waiting.set(id, (reply, socket) => {
        if (socket) resolve(socket.setNoDelay());
        else reject(new Error(reply.type === "failed" ? reply.message : `lost the connection to ${address}:${port}`));
      });
      this.#send({ type: "connect", id, address, port });
    });
  }

  /** Ends the holder, and with it all that it started. */
  async close(): Promise<void> {
    if (this.#holder.connected) this.#holder.disconnect();
    await this.#gone;
  }

  #send(order: Order): void {
    this.#holder.send(order, (error) => {
      if (error && order.type !== "kill") {
        this.#deliver({ type: "failed", id: order.id, message: "the cluster has stopped" });
      }
    });
  }

  #deliver(reply: Reply, socket?: Socket): void {
    this.#waiting.get(reply.id)?.(reply, socket);
    if (["exited", "connected", "failed"].includes(reply.type)) this.#waiting.delete(reply.id);
  }
}
