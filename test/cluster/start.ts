import { join } from "node:path";
import { Cluster } from "./cluster.ts";
import { startControllers } from "./control-plane/controllers.ts";
import { startControlPlane } from "./control-plane/start.ts";
import { eventually } from "./eventually.ts";
import { type Need, unmet } from "./needs.ts";
import type { NodeName } from "./network/hosts.ts";
import { buildOverlay } from "./network/overlay.ts";
import { routeOnlyPart } from "./network/partial-route.ts";
import { buildUnderlay } from "./network/underlay.ts";
import { baseImages } from "./nodes/images.ts";
import { joinNode, startRuntime, takesPods } from "./nodes/node.ts";
import { type ClusterOptions, type Settings, withDefaults } from "./options.ts";
import { apiPrograms, cniPlugins, controllerPrograms, nodePrograms, type Programs } from "./programs/kubernetes.ts";
import { openSandbox } from "./sandbox/open.ts";
import { type Sandbox, START_TIMEOUT } from "./sandbox/sandbox.ts";

/** Starts a real, throw-away cluster. It ends on `stop()`, or when this process does. */
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const settings = withDefaults(options);
  const reason = unmet(needsOf(settings));
  if (reason) throw new Error(`this machine cannot run that cluster: ${reason}`);
  const sandbox = await openSandbox(await installPrograms(settings));
  try {
    return await assemble(sandbox, settings);
  } catch (cause) {
    await sandbox.close();
    throw new Error(`${(cause as Error).message}\nThe cluster's logs are in ${join(sandbox.dir, "logs")}`, { cause });
  }
}

/** Fetches all that such a cluster needs. `startCluster` does so too; calling this first keeps it off the clock. */
export async function installPrograms(options: ClusterOptions = {}): Promise<Programs> {
  const { version, controllers, nodes } = withDefaults(options);
  if (nodes) await Promise.all([cniPlugins(), baseImages()]);
  return {
    ...(await apiPrograms(version)),
    ...(controllers && (await controllerPrograms(version))),
    ...(nodes && (await nodePrograms(version))),
  };
}

function needsOf({ nodes, apiservers }: Settings): Need[] {
  if (nodes) return ["nodes"];
  return apiservers === 2 ? ["sealed"] : [];
}

async function assemble(sandbox: Sandbox, settings: Settings): Promise<Cluster> {
  const hosts: NodeName[] = settings.apiservers === 2 ? ["cp", "cp2", "w1", "w2"] : ["cp", "w1", "w2"];
  const nodes = settings.nodes ? hosts : [];
  if (sandbox.sealed) {
    await sandbox.check(["mount", "-t", "tmpfs", "tmpfs", sandbox.statePath()]);
    await buildNetwork(sandbox, hosts, settings);
  }
  const [controlPlane, runtimes] = await Promise.all([
    startControlPlane(sandbox, settings),
    Promise.all(nodes.map((node) => startRuntime(sandbox, node))),
  ]);
  const api = controlPlane.cp.client;
  await Promise.all([
    settings.controllers && startControllers(sandbox, api, controlPlane.credentials),
    ...runtimes.map((runtime) => joinNode(sandbox, api, runtime)),
  ]);
  if (settings.controllers) {
    for (const node of nodes) await eventually(() => takesPods(api, node), { timeout: START_TIMEOUT });
  }
  return new Cluster(sandbox, controlPlane, nodes);
}

async function buildNetwork(sandbox: Sandbox, hosts: NodeName[], settings: Settings): Promise<void> {
  const { serviceCIDR, routedCIDR, nodes } = settings;
  await buildUnderlay(sandbox, hosts);
  if (nodes) await buildOverlay(sandbox, hosts);
  if (routedCIDR) await Promise.all(hosts.map((host) => routeOnlyPart(sandbox, host, { serviceCIDR, routedCIDR })));
}
