import { setTimeout as sleep } from "node:timers/promises";
import { type Amendment, clearing, recording } from "../gate/ahead.ts";
import { plainWebhookOn } from "../gate/entries.ts";
import type { Scene } from "../gate/scene.ts";
import { REACHABILITIES_PATH, REACHABILITY } from "../kube/reachability.ts";
import type { Service } from "../kube/services.ts";
import { unroutedOf } from "../snapshot/routing.ts";
import type { Api } from "../sources/api.ts";
import { Allowance } from "./pacing.ts";
import { askGate } from "./self-test.ts";

/** Half the webhook's timeout: past that the apiserver would admit the very Service that is being refused. */
const DEADLINE = 1500;

/** Puts an amendment into the gate and waits until it is in force, so that the rest of the same apply meets it. */
export class Forewarning {
  readonly #api: Api;
  /** Each amendment rewrites the whole status in etcd. A flood of refusals gets plain denials. */
  readonly #records = new Allowance(30, 500);
  readonly #clearings = new Allowance(100, 100);

  constructor(api: Api) {
    this.#api = api;
  }

  /** Nothing when there is nothing to tell, or no allowance. The promise rejects if the gate was not told in time. */
  send(service: Service, refused: boolean, scene: Scene): Promise<void> | undefined {
    const unrouted = unroutedOf(scene.cluster, service, scene.policy.settings.routedServiceCIDRs).length > 0;
    const allowance = unrouted ? this.#records : this.#clearings;
    if (!allowance.available || (refused && !unrouted)) return undefined;
    const amendment = unrouted ? recording(service, refused, scene) : clearing(service, scene);
    return amendment && allowance.take() ? this.#amend(amendment) : undefined;
  }

  async #amend({ status, witness, expectVerdict }: Amendment): Promise<void> {
    const deadline = performance.now() + DEADLINE;
    const left = (): number => Math.max(1, Math.round(deadline - performance.now()));
    await this.#api.call("PATCH", `${REACHABILITIES_PATH}/${REACHABILITY}/status`, {
      body: { status },
      brief: true,
      timeout: left(),
    });
    while (performance.now() < deadline) {
      const { message, warnings } = await askGate(this.#api, [plainWebhookOn(witness)], left());
      const said = `${message} ${warnings}`;
      const hasVerdict = said.includes("webhook-unreachable");
      if (hasVerdict === expectVerdict || !(hasVerdict || said.includes("gate is live"))) return;
      await sleep(10);
    }
    throw new Error("the gate did not take it up in time");
  }
}
