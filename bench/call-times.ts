// How long the apiserver itself says that it waited for webhooks. Far steadier than the time of a whole write.
import { call, type Lab } from "./lab.ts";

const METRIC = "apiserver_admission_webhook_admission_duration_seconds";

async function totals({ cluster }: Lab): Promise<(total: "sum" | "count", webhook: string) => number> {
  const lines: string[] = (await call(cluster, "GET", "/metrics")).split("\n");
  return (total, webhook) => {
    const series = `${METRIC}_${total}{name="${webhook}",operation="CREATE",rejected="false"`;
    return Number(lines.find((line) => line.startsWith(series))?.split(" ")[1] ?? 0);
  };
}

/** Starts counting. The function that it gives tells each webhook's mean for an admitted create since, in milliseconds. */
export async function timeCalls<Name extends string>(lab: Lab, webhooks: Record<Name, string>) {
  const before = await totals(lab);
  return async () => {
    const after = await totals(lab);
    const since = (total: "sum" | "count", webhook: string) => after(total, webhook) - before(total, webhook);
    const mean = (webhook: string) => (1000 * since("sum", webhook)) / since("count", webhook);
    const means = Object.entries<string>(webhooks).map(([name, webhook]) => [name, mean(webhook)]);
    return Object.fromEntries(means) as Record<Name, number>;
  };
}
