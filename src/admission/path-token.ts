import { randomBytes } from "node:crypto";
import { type Api, hasStatus } from "../client/api.ts";
import type { LiveState } from "../client/live-state.ts";
import { candidatesFor } from "../kube/label-index.ts";
import { timeOf } from "../kube/metadata.ts";
import { GUARD, PATH_TOKEN } from "../kube/names.ts";
import { pods } from "../kube/pods.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import { rateLimitedLogger } from "../util/runtime/log.ts";
import { Loop } from "../util/runtime/pacing.ts";
import { messageOf } from "../util/text/printable.ts";
import {
  type OwnConfiguration,
  patchOwnConfiguration,
  readOwnConfigurations,
  setInEveryEntry,
} from "./own-configurations.ts";

/** The warning that tells the self-test that its review was not taken for the apiserver's. */
export const TOKEN_MISMATCH = "kube-reachguard self-test: the path lacks the token";

const SYNC_INTERVAL = { minMs: 100, maxMs: 5000 };
/** A rollback restores the plain path a moment before the pods that need it exist. */
const ROLLOUT_SETTLED_MS = 4000;

const FIELD_MANAGER = `${GUARD}-path`;
const ROUTES = ["/validate", "/mutate"];

function pathsOf({ webhooks }: OwnConfiguration): (string | undefined)[] {
  return webhooks.flatMap(({ clientConfig: { service } }) => (service ? [service.path] : []));
}

function isPlain(path: string | undefined): boolean {
  return path !== undefined && !PATH_TOKEN.test(path);
}

export function lacksToken(configuration: OwnConfiguration): boolean {
  return pathsOf(configuration).some((path) => !PATH_TOKEN.test(path ?? ""));
}

/**
 * Tells the apiserver's reviews from those of any pod that can reach the guard's Service, by a token in the path. The
 * token is stored only in the guard's webhook configurations, and the first replica to find it missing fills it in.
 */
export class PathToken {
  readonly #state: LiveState;
  readonly #api: Api;
  readonly #namespace: string;
  /** Undefined while there has never been a token, as with a URL on loopback. Empty until the first read. */
  #accepted: ReadonlySet<string> | undefined = new Set();
  #hasSeenToken = false;
  /** Since when a plain path has been there with no rollout under way (`performance.now()`). */
  #replaceableSince: number | undefined;

  constructor(state: LiveState, api: Api, namespace: string) {
    this.#state = state;
    this.#api = api;
    this.#namespace = namespace;
  }

  accepts(url: string): boolean {
    return this.#accepted?.has(url.split("?", 1)[0] ?? "") ?? true;
  }

  /** Resolves after the first attempt, and goes on until `signal`. */
  follow(signal: AbortSignal): Promise<void> {
    const logError = rateLimitedLogger(this.#state.log, "cannot sync the token in the webhook's path");
    return new Promise((resolve) => {
      const loop = new Loop(SYNC_INTERVAL, () => this.#sync().finally(resolve));
      this.#state.listen((resource, key) => {
        if (key?.endsWith(GUARD) && webhookConfigurations.some((each) => each === resource)) loop.wake();
      }, signal);
      // A conflict means that someone has just written, and the watch will say so. A refusal may quote the path.
      const onError = (error: unknown): unknown =>
        hasStatus(error, 409) || logError(messageOf(error).replace(new RegExp(PATH_TOKEN, "g"), ""));
      void loop.run(signal, onError).then(resolve);
    });
  }

  async #sync(): Promise<void> {
    const configurations = await readOwnConfigurations(this.#api);
    const paths = configurations.flatMap(pathsOf).filter((path) => path !== undefined);
    const tokens = paths.flatMap((path) => PATH_TOKEN.exec(path)?.[0] ?? []);
    this.#accept(paths, tokens);

    const mayReplace = this.#mayReplacePlainPath(paths);
    const token = tokens[0] ?? `/token-${randomBytes(16).toString("hex")}`;
    for (const configuration of configurations) {
      if (lacksToken(configuration) && (mayReplace || !pathsOf(configuration).some(isPlain))) {
        await this.#fillIn(configuration, token);
        this.#accept(paths, [...tokens, token]);
      } else await this.#disown(configuration);
    }
  }

  async #fillIn(configuration: OwnConfiguration, token: string): Promise<void> {
    const route = configuration.path.includes("/mutating") ? "/mutate" : "/validate";
    const operations = setInEveryEntry(configuration, "service/path", route + token);
    await patchOwnConfiguration(this.#api, configuration, operations, FIELD_MANAGER);
    this.#state.log.info({ route }, "filled in the webhook's path");
  }

  /** While the path has an owner, a server-side apply can neither roll it back nor change the Service for a URL. */
  async #disown(configuration: OwnConfiguration): Promise<void> {
    const index = configuration.metadata.managedFields.findIndex(({ manager }) => manager === FIELD_MANAGER);
    if (index < 0) return;
    await patchOwnConfiguration(this.#api, configuration, [{ op: "remove", path: `/metadata/managedFields/${index}` }]);
  }

  /** A plain path is accepted for as long as the apiserver uses it. Deleting the configurations opens no path. */
  #accept(paths: readonly string[], tokens: readonly string[]): void {
    this.#hasSeenToken ||= tokens.length > 0;
    if (!this.#hasSeenToken) this.#accepted = undefined;
    else if (paths.length + tokens.length > 0) {
      this.#accepted = new Set([...paths, ...tokens.flatMap((token) => ROUTES.map((route) => route + token))]);
    }
  }

  /** A pod of 0.2.0 or earlier answers 404 to a token, which would admit the write, so a rollout must end first. */
  #mayReplacePlainPath(paths: readonly string[]): boolean {
    if (!paths.some(isPlain) || this.#isRollingOut()) {
      this.#replaceableSince = undefined;
      return false;
    }
    this.#replaceableSince ??= performance.now();
    return performance.now() - this.#replaceableSince >= ROLLOUT_SETTLED_MS;
  }

  #isRollingOut(): boolean {
    const { cache, now } = this.#state;
    const revisions = candidatesFor(cache, pods, this.#namespace, { "app.kubernetes.io/name": GUARD })
      .filter(({ status }) => status.phase !== "Failed" && status.phase !== "Succeeded")
      .filter(({ metadata }) => now() < (timeOf(metadata.deletionTimestamp) ?? Number.POSITIVE_INFINITY))
      .flatMap(({ metadata }) => metadata.labels["pod-template-hash"] ?? []);
    return new Set(revisions).size > 1;
  }
}
