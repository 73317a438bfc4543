import { appendFileSync } from "node:fs";
import { constants } from "node:os";
import type { Reply } from "./protocol.ts";

export interface Result {
  /** As a shell gives it: 128 plus the number of a fatal signal, 127 for a program that could not start. */
  code: number;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
}

/** A program that runs in the cluster. */
export class Child {
  stdout = "";
  stderr = "";
  /** Both streams, in the order of arrival. */
  output = "";
  running = true;
  /** Its id inside the cluster, where /proc knows it; undefined if it could not start. */
  readonly pid: Promise<number | undefined>;
  /** Never rejects. */
  readonly exited: Promise<Result>;
  /** Signals the program itself. */
  readonly kill: (signal?: NodeJS.Signals) => void;
  readonly #copyTo: string | undefined;
  #setPid!: (pid: number | undefined) => void;
  #setResult!: (result: Result) => void;

  constructor(kill: (signal: NodeJS.Signals) => void, copyTo?: string) {
    this.kill = (signal = "SIGTERM") => kill(signal);
    this.#copyTo = copyTo;
    this.pid = new Promise((resolve) => {
      this.#setPid = resolve;
    });
    this.exited = new Promise((resolve) => {
      this.#setResult = resolve;
    });
  }

  receive(reply: Reply): void {
    if (reply.type === "started") this.#setPid(reply.pid);
    if (reply.type === "stdout" || reply.type === "stderr") this.#collect(reply.type, reply.text);
    if (reply.type === "failed") {
      this.#collect("stderr", `${reply.message}\n`);
      this.#finish(127, null);
    }
    if (reply.type === "exited") {
      this.#finish(reply.signal ? 128 + constants.signals[reply.signal] : (reply.code ?? 127), reply.signal);
    }
  }

  #collect(stream: "stdout" | "stderr", text: string): void {
    this[stream] += text;
    this.output += text;
    if (this.#copyTo) appendFileSync(this.#copyTo, text);
  }

  #finish(code: number, signal: NodeJS.Signals | null): void {
    this.running = false;
    this.#setPid(undefined);
    this.#setResult({ code, signal, stdout: this.stdout, stderr: this.stderr });
  }
}
