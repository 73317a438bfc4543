// Writes the chart's generated files, then webhook-config/ and certs/ from the chart. A test fails if they drift.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { condaProgram } from "../test/cluster/programs/conda.ts";
import { chartFiles } from "./manifests/chart-files.ts";
import { plainManifests } from "./manifests/plain.ts";

function write(files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
}

write(chartFiles());
// Helm 3 and 4 order the objects differently.
write(plainManifests(process.env.HELM_3 ?? (await condaProgram("kubernetes-helm=3", "helm"))));
