import { readOwnConfigurations } from "../admission/own-configurations.ts";
import { lacksToken, TOKEN_MISMATCH } from "../admission/path-token.ts";
import { selfTestAnswer } from "../admission/response.ts";
import type { Api } from "../client/api.ts";
import { askGate, dryRun } from "../gate/dry-run.ts";
import { messageOf, oneLine } from "../util/text/printable.ts";
import { findDrift } from "./installation/drift.ts";

export interface SelfTestOptions {
  readonly namespace: string;
  /** Whether `/mutate` must be called too, as it must unless `allocation` is `apiserver`. */
  readonly mutating: boolean;
}

export interface SelfTestResult {
  readonly passed: boolean;
  readonly reason:
    | "SelfTestPassed"
    | "WebhookNotCalled"
    | "TokenMissing"
    | "TokenMismatch"
    | "GateNotLive"
    | "ConfigurationChanged"
    | "SelfTestBlocked";
  readonly message: string;
}

/** In the gate's reply when it is bound and its entries have not expired. */
export const GATE_LIVE = "self-test: the deny gate is live";

/**
 * Sees by dry runs whether this apiserver really calls the guard, and whether its gate is live. A dry run meets only
 * one entry, so the rest are compared with what was installed. Never throws.
 */
export async function selfTest(api: Api, options: SelfTestOptions): Promise<SelfTestResult> {
  try {
    const result = (await testWebhook(api, options)) ?? (await testGate(api));
    if (!result.passed) return result;
    const drift = await findDrift(api, options);
    if (drift.length === 0) return (await testToken(api)) ?? result;
    const message = `${oneLine(drift.join("; "), 600)}. To restore it, run helm upgrade or apply the manifests again`;
    return { passed: false, reason: "ConfigurationChanged", message };
  } catch (error) {
    return blocked(messageOf(error));
  }
}

function blocked(why: string): SelfTestResult {
  return {
    passed: false,
    reason: "SelfTestBlocked",
    message: `a request of the self-test failed: ${oneLine(why, 400)}`,
  };
}

async function testWebhook(api: Api, { namespace, mutating }: SelfTestOptions): Promise<SelfTestResult | undefined> {
  const service = { apiVersion: "v1", kind: "Service", spec: { clusterIP: "None" } };
  const reply = await dryRun(api, `/api/v1/namespaces/${namespace}/services`, service);
  if (reply.warnings.includes(TOKEN_MISMATCH)) {
    const message =
      "a replica does not know the token in the webhook's path, and answers the apiserver's reviews as dry runs: see its log";
    return { passed: false, reason: "TokenMismatch", message };
  }
  const routes = mutating ? (["validate", "mutate"] as const) : (["validate"] as const);
  const missed = routes.find((route) => !reply.warnings.includes(selfTestAnswer(route)));
  if (!missed) return undefined;
  if (reply.status >= 300) return blocked(reply.message);
  const message = `the apiserver admitted a Service with no answer from the guard's /${missed}: the webhook is not registered, not trusted, or not reachable`;
  return { passed: false, reason: "WebhookNotCalled", message };
}

async function testToken(api: Api): Promise<SelfTestResult | undefined> {
  if (!(await readOwnConfigurations(api)).some(lacksToken)) return undefined;
  const message =
    "the webhook's path has no token, so any pod can pose as the apiserver. The guard adds one when its rollout ends; if it does not, see its log";
  return { passed: false, reason: "TokenMissing", message };
}

async function testGate(api: Api): Promise<SelfTestResult> {
  const reply = await askGate(api, []);
  if (reply.message.includes(GATE_LIVE)) {
    return { passed: true, reason: "SelfTestPassed", message: "the apiserver calls the guard, and the gate is live" };
  }
  if (reply.status >= 300) return blocked(reply.message);
  const message =
    "the gate let a test configuration through: it is not installed, not yet loaded, or its entries have expired";
  return { passed: false, reason: "GateNotLive", message };
}
