import { join } from "node:path";
import { type Cluster, condaProgram, eventually, nodeRootfs, packImage, unmet } from "../cluster/index.ts";
import { service } from "../manifests.ts";
import { create, narrate, show } from "./stage.ts";

/** The cluster has no registry, so a small web server stands in for the chart's nginx. */
const WEB = { repository: "reachguard.test/web", tag: "1" };
const SERVER = 'http.createServer((_, response) => response.end("hello from " + os.hostname())).listen(80)';

export async function ordinaryChart(cluster: Cluster, hasNodes: boolean): Promise<void> {
  narrate(
    "An ordinary Service names no address. The apiserver would give 15 of 16 an unrouted one, so the guard picks.",
  );
  const noHelm = unmet(["conda"]);
  if (noHelm) {
    console.log(`A plain Service stands in for a Helm chart: ${noHelm}`);
    await create(cluster, service("default/shop"), "succeeds");
  } else await installChart(cluster, hasNodes);

  const listing = show("kubectl get service shop", await cluster.kubectl(["get", "service", "shop"]), "succeeds");
  const [address] = /\b10\.96\.\d+\.\d+/.exec(listing) ?? [];
  if (!address) throw new Error("the demo expects a routed address");
  if (noHelm || !hasNodes) return;
  narrate("It answers on the host network, where the apiserver lives.");
  const script = `fetch("http://${address}").then((reply) => reply.text()).then(console.log)`;
  const get = () => cluster.run("node", ["-e", script], { timeout: 5000 });
  await eventually(async () => (await get()).code === 0, { timeout: 60_000 });
  show(`node -e '${script}'`, await get(), "succeeds");
}

async function installChart(cluster: Cluster, hasNodes: boolean): Promise<void> {
  const program = await condaProgram("kubernetes-helm=3", "helm");
  const helm = async (...args: string[]) =>
    show(`helm ${args.join(" ")}`, await cluster.run(program, args, { timeout: 200_000 }), "succeeds");
  const chart = join(cluster.dir, "shop");
  await helm("create", chart);
  if (hasNodes) {
    const archive = join(cluster.dir, "web.tar");
    const name = `${WEB.repository}:${WEB.tag}`;
    await packImage({ name, rootfs: await nodeRootfs(), entrypoint: ["node", "-e", SERVER] }, archive);
    await cluster.loadImage(archive);
  }
  const toRun = [`--set-string=image.repository=${WEB.repository},image.tag=${WEB.tag}`, "--wait"];
  await helm("install", "shop", chart, "--hide-notes", ...(hasNodes ? toRun : []));
}
