import { setTimeout as sleep } from "node:timers/promises";
import { Api } from "../client/api.ts";
import { loadKubeconfig } from "../client/kubeconfig.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { type Inspection, type Installation, installationReader } from "../manager/installation/read-installation.ts";
import { messageOf } from "../util/text/printable.ts";
import type { CommonOptions } from "./options.ts";
import { say } from "./say.ts";

export interface SelfTestCommandOptions extends CommonOptions {
  readonly namespace: string;
  readonly apiserver?: string;
  /** Seconds. */
  readonly timeout: number;
}

const CONNECT_TIMEOUT_MS = 5000;
const POLL_INTERVAL_MS = 1000;
/** A problem that looks permanent must persist this long before the hook fails, in case it was only momentary. */
const CONFIRMATION_MS = 5000;

/** The hook may be scheduled on a node with no apiserver, and must still reach one to say what is wrong. */
async function chooseApiserver(defaultApi: Api, address: string | undefined): Promise<Api> {
  if (!address) return defaultApi;
  const local = defaultApi.fork(address);
  try {
    await local.send("GET", "/version", { timeout: CONNECT_TIMEOUT_MS });
    return local;
  } catch (error) {
    say(`no apiserver answers at ${address} (${messageOf(error)}); using ${defaultApi.server}`);
    return defaultApi;
  }
}

/** Prints each new problem at once, because Helm may time out before this does. */
async function pollUntilDone(api: Api, installation: Installation, timeoutMs: number): Promise<Inspection> {
  const readInstallation = installationReader(api, installation);
  const deadline = performance.now() + timeoutMs;
  let seen = { message: "", since: 0 };
  for (;;) {
    const found: Inspection = await readInstallation().catch((error) => ({
      obstacle: { message: `The cluster at ${api.server} cannot be read: ${messageOf(error)}.` },
    }));
    if ("passed" in found) return found;
    const { message, permanent } = found.obstacle;
    const now = performance.now();
    if (message !== seen.message) {
      say(`waiting: ${message}`);
      seen = { message, since: now };
    }
    if (now >= deadline || (permanent && now - seen.since >= CONFIRMATION_MS)) return found;
    await sleep(POLL_INTERVAL_MS);
  }
}

/** The chart's hook: waits until the installed guard enforces its policy, or says why it does not. */
export async function awaitSelfTest(options: SelfTestCommandOptions): Promise<number> {
  const { policy } = await loadPolicy(options.policy);
  const api = await chooseApiserver(new Api(loadKubeconfig(options)), options.apiserver);
  const found = await pollUntilDone(api, { namespace: options.namespace, policy }, options.timeout * 1000);
  api.closeConnections();
  say("passed" in found ? `passed: ${found.passed}` : `FAILED: ${found.obstacle.message}`);
  return "passed" in found ? 0 : 2;
}
