import { hostname, networkInterfaces } from "node:os";
import type { Objects } from "../kube/feed.ts";
import { diallingOf, hostOf, proxyFor } from "../snapshot/dialling.ts";
import type { Origin } from "../snapshot/tunnel.ts";
import { type Apiserver, apiserverAddresses } from "./apiservers.ts";
import type { Canary } from "./canary.ts";
import { type Dial, type Dialler, type Outcome, unknownOutcome, type Vantage } from "./dial.ts";
import { dialDirectly } from "./direct.ts";
import type { Vantages } from "./investigate.ts";
import { isLinkLocal } from "./link-local.ts";

function unfit(objects: Objects, { backend, side }: Dial): string | undefined {
  if (isLinkLocal(hostOf(backend).host)) return "link-local addresses are never dialled";
  const dialling = diallingOf(objects);
  if (side && (dialling.tunnelled || proxyFor(dialling, backend)))
    return "a dial by address says nothing behind a proxy or tunnel";
  return undefined;
}

/** One vantage for each apiserver. One that cannot be addressed still counts: while it is unknown, no failure is proof. */
export function canaryVantages(objects: Objects, canary: Canary, apiservers: readonly Apiserver[]): Vantages {
  const each = apiservers.map(({ name, address, api }): Vantage => {
    const dial = async (order: Dial): Promise<Outcome> => {
      const reason = unfit(objects, order);
      return api && !reason
        ? canary.dial(api, order)
        : unknownOutcome(reason ?? `the apiserver on ${name} cannot be addressed from here`);
    };
    return { by: "canary", conclusive: true, name, address, dial };
  });
  return each as [Vantage, ...Vantage[]];
}

/** The apiserver whose network this process shares, if any. */
export function localApiserver(objects: Objects): Origin | undefined {
  const own = Object.values(networkInterfaces()).flatMap((addresses = []) => addresses.map(({ address }) => address));
  return apiserverAddresses(objects).find(({ address }) => own.includes(address));
}

export function dialFromHere(objects: Objects, order: Dial, dialler: Dialler): Promise<Outcome> {
  const proxied = !order.side && proxyFor(diallingOf(objects), order.backend);
  return proxied ? Promise.resolve(unknownOutcome("the apiserver calls it through a proxy")) : dialler(order);
}

/** This process. It is conclusive only beside the one apiserver, and where that is seen to dial as the host does. */
export function directVantage(objects: Objects, dialler: Dialler = dialDirectly): Vantage {
  const local = localApiserver(objects);
  const { visible, tunnelled, proxies } = diallingOf(objects);
  const alone = local !== undefined && apiserverAddresses(objects).length === 1;
  const conclusive = alone && visible && !tunnelled && proxies.length === 0;
  const dial = (order: Dial): Promise<Outcome> => dialFromHere(objects, order, dialler);
  return { by: "direct", conclusive, name: local?.name ?? hostname(), address: local?.address, dial };
}
