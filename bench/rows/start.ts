import { strictEqual } from "node:assert";
import { eventually, freePort } from "../../test/cluster/index.ts";
import { Guard, NAMESPACE } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import type { Lab } from "../lab.ts";
import { interleaved, median, pairedRatio } from "../statistics.ts";

const KINDS = "services,endpointslices,nodes,pods,namespaces,validatingwebhookconfigurations";

/** From the start of another replica until its /readyz says yes. */
export async function start({ cluster }: Lab): Promise<Figure[]> {
  const kubeconfig = await cluster.kubeconfigFor(NAMESPACE, "kube-reachguard");
  const seconds = await interleaved(5, {
    async guard() {
      const replica = new Guard(cluster, [await freePort(), await freePort()], { kubeconfig });
      const started = performance.now();
      await replica.launch();
      await eventually(async () => (await replica.health("/readyz")).ok, { timeout: 120_000, interval: 25 });
      const took = (performance.now() - started) / 1000;
      strictEqual(await replica.metric('reachguard_feed_known{feed="services"}'), 1);
      await replica.stop("SIGKILL");
      return took;
    },
    async kubectl() {
      const started = performance.now();
      const { code, stderr } = await cluster.kubectl(["get", KINDS, "--all-namespaces"]);
      strictEqual(code, 0, stderr);
      return (performance.now() - started) / 1000;
    },
  });
  return [
    {
      what: "Start to ready",
      value: pairedRatio(seconds.guard, seconds.kubectl),
      unit: "× `kubectl get`",
      target: { atMost: 5 },
      from: `${rounded(median(seconds.guard))} s, ${rounded(median(seconds.kubectl))} s`,
    },
  ];
}
