import { once, setMaxListeners } from "node:events";
import type { Api } from "../client/api.ts";
import { contextNames } from "../client/kubeconfig.ts";
import { connect } from "../client/list-cluster.ts";
import { Logins } from "../client/logins.ts";
import { FLEET_FORMATS, fleetStatus, renderFleet } from "../report/fleet/fleet.ts";
import type { ClusterResult, Fleet } from "../report/fleet/result.ts";
import { InputError } from "../util/input-error.ts";
import { listed } from "../util/text/phrases.ts";
import { messageOf } from "../util/text/printable.ts";
import type { FleetOptions, ReportOptions } from "./options.ts";
import { outputStyleOf } from "./output.ts";
import { Progress } from "./progress.ts";
import { divertSaying, say } from "./say.ts";

const DEFAULT_SECONDS = 120;
const DEFAULT_SECONDS_WITH_PROBES = 300;

interface Options extends FleetOptions, ReportOptions {
  readonly probe?: true;
  readonly fromHost?: true;
  readonly state?: string;
  readonly routes?: string;
}

/** A command's work on one cluster. `options.context` names that cluster. */
type Work<O> = (api: Api, options: O) => Promise<Omit<ClusterResult, "context">>;

/** Does the work on all clusters side by side, prints one report, and returns the exit status. */
export async function reportOnFleet<O extends Options>(
  command: Fleet["command"],
  options: O,
  work: Work<O>,
): Promise<number> {
  const ofOneCluster = { "--state": options.state, "--routes": options.routes, "--from-host": options.fromHost };
  const [flag] = Object.entries(ofOneCluster).find(([, value]) => value !== undefined) ?? [];
  if (flag) throw new InputError(`${flag} is about one cluster, so it cannot be used with several contexts`);
  const format = FLEET_FORMATS.find((each) => each === options.output);
  if (!format) throw new InputError(`a report on several clusters comes only as ${listed(FLEET_FORMATS, 4)}`);
  const contexts = options.contexts ?? contextNames(options);
  const seconds = options.timeout ?? (options.probe ? DEFAULT_SECONDS_WITH_PROBES : DEFAULT_SECONDS);
  const terminal = new FleetProgress(contexts);
  const logins = new Logins({ timeLimitMs: seconds * 1000, onTurn: (context) => terminal.yieldTo(context) });
  const lastWork = new Map<unknown, Promise<unknown>>();

  const visit = async (context: string): Promise<ClusterResult> => {
    const api = await connect({ kubeconfig: options.kubeconfig, context, logins });
    const deadline = new AbortController();
    setMaxListeners(0, deadline.signal);
    const tooLate = new Error(`not finished within ${seconds} s; --timeout allows more`);
    // The probes of two contexts of one cluster would overwrite each other's canary.
    const queue = options.probe ? api.server : context;
    const working = Promise.allSettled([lastWork.get(queue)]).then(() => {
      setTimeout(() => deadline.abort(tooLate), seconds * 1000).unref();
      return work(api.until(deadline.signal), { ...options, context });
    });
    lastWork.set(queue, working);
    // Late work winds down and cleans up by itself, before the process ends.
    const expired = once(deadline.signal, "abort").then(() => Promise.reject(tooLate));
    return { ...(await Promise.race([working, expired])), context };
  };

  const results = await Promise.all(
    contexts.map((context) =>
      divertSaying(
        (message) => terminal.say(`${context}: ${message}`),
        () => visit(context),
      )
        .catch((error): ClusterResult => ({ context, status: 2, error: messageOf(error) }))
        .finally(() => terminal.finish(context)),
    ),
  );
  process.stdout.write(renderFleet(format, { command, results }, outputStyleOf()));
  return fleetStatus(results);
}

/** Shares standard error between the line of progress, the clusters' messages and login prompts. */
class FleetProgress {
  readonly #total: number;
  readonly #waiting: Set<string>;
  readonly #messages: string[] = [];
  #line: Progress | undefined;
  #isPrompting = false;

  constructor(contexts: readonly string[]) {
    this.#total = contexts.length;
    this.#waiting = new Set(contexts);
    // On a signal, the process ends while clusters are still awaited.
    process.once("exit", () => {
      this.#waiting.clear();
      this.yieldTo(undefined);
    });
    this.#update();
  }

  finish(context: string): void {
    this.#waiting.delete(context);
    this.#update();
  }

  say(message: string): void {
    this.#messages.push(message);
    this.#update();
  }

  /** Leaves standard error to this context's login, or with none, takes it back. */
  yieldTo(context: string | undefined): void {
    if (context !== undefined && process.stderr.isTTY) this.say(`${context}: logging in`);
    this.#isPrompting = context !== undefined;
    this.#update();
  }

  #update(): void {
    const isShown = !this.#isPrompting && this.#waiting.size > 0;
    if (!isShown || this.#messages.length > 0) {
      this.#line?.end();
      this.#line = undefined;
    }
    if (!this.#isPrompting) for (const message of this.#messages.splice(0)) divertSaying(undefined, () => say(message));
    if (!isShown) return;
    this.#line ??= new Progress();
    const done = this.#total - this.#waiting.size;
    this.#line.show(`${done} of ${this.#total} clusters done; waiting for ${listed([...this.#waiting])}`);
  }
}
