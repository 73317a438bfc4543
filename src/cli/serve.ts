import { once, setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Express } from "express";
import type { Logger } from "pino";
import { admissionApp } from "../admission/admission-app.ts";
import { watchCertificateFiles } from "../admission/certificates/files.ts";
import type { Certificates } from "../admission/certificates/key-pair.ts";
import { rememberDeletions } from "../admission/deletions.ts";
import { Handover } from "../admission/handover.ts";
import { close, listen, plainServer, secureServer } from "../admission/listen.ts";
import { Metrics } from "../admission/metrics.ts";
import { Reviewer } from "../admission/reviewer.ts";
import { AddressClaims } from "../client/address-claims.ts";
import { Api } from "../client/api.ts";
import { loadKubeconfig, withServerAddress } from "../client/kubeconfig.ts";
import { serviceExists } from "../client/listing.ts";
import { LiveState } from "../client/live-state.ts";
import { followKuryr } from "../client/neutron/resolve.ts";
import type { State } from "../engine/apply.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { PolicyReloader } from "../files/policy-reloader.ts";
import { ProvisionalWriter } from "../gate/provisional-writer.ts";
import { Cache } from "../kube/cache/cache.ts";
import { healthApp } from "../manager/healthz.ts";
import { addStateMetrics } from "../manager/metrics.ts";
import { Replica } from "../manager/replica.ts";
import { InputError } from "../util/input-error.ts";
import { createLog } from "../util/runtime/log.ts";
import type { ServeOptions } from "./serve-options.ts";

const EXIT_TIMEOUT_MS = 500;

/** Time for Kubernetes to take a terminating pod out of its Service's endpoints. */
const DEFAULT_DRAIN_SECONDS = 5;

/** Runs the guard until SIGTERM or SIGINT, then drains. */
export async function serve(options: ServeOptions): Promise<number> {
  const log = createLog(options.logLevel);
  // Shutdown has two stages: `working` aborts when draining starts, and `alive` when the last review is answered.
  const working = new AbortController();
  const alive = new AbortController();
  setMaxListeners(0, working.signal, alive.signal);
  for (const name of ["SIGTERM", "SIGINT"]) process.once(name, () => working.abort());
  try {
    await run(options, log, working.signal, alive.signal);
  } catch (error) {
    if (!working.signal.aborted) throw error;
  } finally {
    working.abort();
    alive.abort();
    // A probe or a request that is still in flight must not keep the process running.
    setTimeout(() => process.exit(), EXIT_TIMEOUT_MS).unref();
  }
  return 0;
}

async function run(options: ServeOptions, log: Logger, working: AbortSignal, alive: AbortSignal): Promise<void> {
  const policies = new PolicyReloader(options.policy, await loadPolicy(options.policy));
  const api = options.state ? undefined : createApi(options);
  const { cluster: cache, takenAt }: State = options.state
    ? await (await import("../files/state.ts")).readDatedState(options.state)
    : { cluster: new Cache() };
  const state = new LiveState(cache, policies, log, () => api?.now() ?? Date.now());
  const replica = api && new Replica(state, api, options);
  const metrics = new Metrics();
  addStateMetrics(metrics, state, replica);

  const handover = options.handover ? new Handover(options.handover, log, working) : undefined;
  let started = false;
  const isReady = (): boolean => started && (replica?.ready ?? true);
  const whyNotReady = (): string | undefined => (working.aborted ? "draining" : isReady() ? undefined : "starting");
  // A successor must not fail its readiness probe on this guard's "draining".
  await serveHealth(healthApp(metrics, whyNotReady), options, handover, handover ? working : alive);

  rememberDeletions(state, alive);
  void state.followPolicy(alive);
  void followKuryr(cache, () => policies.policy.settings.resolveKuryr, alive);
  const running = replica?.run(working, alive);
  const certificates = await startCertificates(options, api, log, working);
  alive.addEventListener("abort", () => certificates.stop());
  metrics.gauge("certificate_expiry_timestamp_seconds", "When the served certificate expires.", () => [
    [{}, certificates.expiry() / 1000],
  ]);

  const reviewer = new Reviewer({
    state,
    metrics,
    isReady,
    takenAt,
    rereader: replica?.rereader,
    backendReader: replica?.backendReader,
    claims: api && new AddressClaims(api.fork(), options.namespace),
    exists: api && ((service) => serviceExists(api, service)),
    provisionalWriter: api && new ProvisionalWriter(api.fork()),
  });
  let draining = false;
  const isFromApiserver = replica && ((url: string) => replica.pathToken.accepts(url));
  const app = admissionApp({ reviewer, metrics, log, isDraining: () => draining, isFromApiserver });
  const server = secureServer(app, certificates);
  const address = { host: options.bind, port: options.port };
  if (handover) await replica?.untilReady(working);
  else await listen(server, address);
  // Ready while it waits for the port too, or the guard that holds it would never be told to stop.
  started = true;
  await handover?.takeWebhookPort(server, address);
  log.info({ address: server.address(), mode: policies.policy.mode }, "listening");

  if (!working.aborted) await once(working, "abort");
  log.info("draining");
  const drainMs = (options.drain ?? (api ? DEFAULT_DRAIN_SECONDS : 0)) * 1000;
  const drained = sleep(drainMs);
  await handover?.release(server, drainMs / 2);
  draining = true;
  await Promise.all([running, drained]);
  await close(server);
}

async function serveHealth(
  app: Express,
  { healthPort: port, healthBind, bind }: ServeOptions,
  handover: Handover | undefined,
  until: AbortSignal,
): Promise<void> {
  if (port === undefined) return;
  const server = plainServer(app);
  const address = { host: healthBind ?? bind, port };
  await (handover ? handover.takeHealthPort(server, address) : listen(server, address));
  until.addEventListener("abort", () => server.close().closeAllConnections());
}

function createApi(options: ServeOptions): Api {
  const config = loadKubeconfig(options);
  return new Api(options.apiserver ? withServerAddress(config, options.apiserver) : config);
}

async function startCertificates(
  options: ServeOptions,
  api: Api | undefined,
  log: Logger,
  signal: AbortSignal,
): Promise<Certificates> {
  const { tlsCert, tlsKey, tlsSecret, tlsName, tlsLifetime, namespace } = options;
  if (tlsCert && tlsKey) return watchCertificateFiles({ cert: tlsCert, key: tlsKey }, log);
  if (!api || !tlsSecret || !tlsName) {
    throw new InputError("serve needs --tls-cert and --tls-key, or a cluster with --tls-secret and --tls-name");
  }
  const { keepSelfSigned } = await import("../admission/certificates/self-signed.ts");
  return keepSelfSigned(api.fork(), {
    secret: { namespace, name: tlsSecret },
    names: tlsName,
    lifetime: tlsLifetime,
    log,
    signal,
  });
}
