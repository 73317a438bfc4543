import { createWriteStream, mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { MAIN } from "../../test/e2e/guard.ts";
import { type Figure, rounded } from "../figure.ts";
import { FULL, podOf, populationOf, times } from "../population.ts";
import { costOf, node, PRINT_PEAK_MEMORY } from "./commands.ts";

const SIZE = { ...FULL, services: 2000, pods: 0 };
const PODS = 50_000;
const PODS_PER_NAMESPACE = 100;

/** About 8 kB, as kubectl prints it. */
function ordinaryPod(n: number) {
  const { metadata, spec, status } = podOf(n, SIZE);
  const env = times(28, (index) => ({ name: `SETTING_${index}`, value: `value-${n}-${index}` }));
  const conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"].map((type) => ({
    type,
    status: "True",
    lastTransitionTime: "2027-01-05T09:30:00Z",
  }));
  const containerStatuses = [{ name: "main", ready: true, containerID: `containerd://${String(n).padStart(64, "0")}` }];
  return {
    metadata: { ...metadata, uid: `pod-${n}` },
    spec: { ...spec, containers: spec.containers.map((container) => ({ ...container, env })) },
    status: { ...status, conditions, containerStatuses },
  };
}

const indented = (item: object): string => JSON.stringify(item, null, 4).replace(/^/gm, " ".repeat(8));

function* listOf(kind: string, items: readonly object[], pods: Iterable<object> = []): Generator<string> {
  yield `{\n    "apiVersion": "v1",\n    "kind": "${kind}",\n    "items": [\n${items.map(indented).join(",\n")}`;
  for (const pod of pods) yield `,\n${indented(pod)}`;
  yield "\n    ]\n}\n";
}

const others = (): object[] =>
  populationOf(SIZE)
    .flat()
    .map((object, n) => ({ ...object, metadata: { ...object.metadata, uid: `object-${n}` } }));

function* allPods(): Generator<object> {
  for (let n = 0; n < PODS; n++) yield { apiVersion: "v1", kind: "Pod", ...ordinaryPod(n) };
}

function* clusterInfoDump(): Generator<string> {
  yield* listOf("List", others());
  for (let first = 0; first < PODS; first += PODS_PER_NAMESPACE) {
    const pods = times(PODS_PER_NAMESPACE, (n) => ordinaryPod(first + n));
    yield* listOf("PodList", pods);
    for (const { namespace, name } of pods.map(({ metadata }) => metadata)) {
      const title = `logs for container main of pod ${namespace}/${name}`;
      yield `==== START ${title} ====\nstarted\n==== END ${title} ====\n`;
    }
  }
}

export async function dump(): Promise<Figure[]> {
  const folder = mkdtempSync(join(tmpdir(), "reachguard-bench-"));
  const file = join(folder, "dump.json");
  const shapes = { "kubectl get -o json": listOf("List", others(), allPods()), "cluster-info dump": clusterInfoDump() };
  const figures: Figure[] = [];
  try {
    for (const [shape, text] of Object.entries(shapes)) {
      await pipeline(text, createWriteStream(file));
      const run = () => node([PRINT_PEAK_MEMORY, MAIN, "doctor", "--state", file]);
      const { seconds, megabytes } = await costOf(run, "service-range-unrouted");
      figures.push({
        what: `\`doctor\` on \`${shape}\` of ${rounded(PODS)} pods, peak memory`,
        value: megabytes,
        unit: "MB",
        target: { atMost: 1000 },
        from: `a file of ${rounded(statSync(file).size / 1e6)} MB, in ${rounded(seconds)} s`,
      });
    }
    return figures;
  } finally {
    rmSync(folder, { recursive: true });
  }
}
