import { existsSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { DecodeError, fields, isMapping, list, text, textOrEmpty } from "../../util/decode.ts";
import { InputError } from "../../util/input-error.ts";
import { listed } from "../../util/text/phrases.ts";
import { shellCommand } from "../../util/text/shell.ts";
import { type Document, documentsOf } from "../../util/yaml/documents.ts";
import { readText } from "../read.ts";
import { entriesOf, type Folders, isFolder, isWithin, Unchecked } from "./folders.ts";
import type { Renderable } from "./renderable.ts";
import { runIn, type Stage } from "./stage.ts";

/** Links to folders can multiply a small chart without end. */
const MAX_ENTRIES = 20_000;
/** What belongs to a chart. The rest of its folder, which may be the whole repository, is read as usual. */
const PARTS = /^((templates|charts|crds|files|ci|tests)[/\\]|(Chart|requirements)\.yaml$|[^/\\]*values[^/\\]*$)/;
/** A schema's `$ref` can name a URL or any file, and Helm would load it. DNS look-ups are off unless a flag enables them. */
const FLAGS = ["--include-crds", "--skip-tests", "--skip-schema-validation"];

const readChartFile = fields({
  name: textOrEmpty,
  type: text,
  dependencies: list(fields({ name: textOrEmpty, repository: textOrEmpty })),
});
type ChartFile = ReturnType<typeof readChartFile>;

export function chartFoldersAmong(files: readonly string[]): string[] {
  return files.filter((file) => basename(file) === "Chart.yaml").map((file) => dirname(file));
}

export function isPartOfChart(file: string, charts: readonly string[]): boolean {
  return charts.some((chart) => isWithin(chart, file) && PARTS.test(relative(chart, file)));
}

/** Each chart that is no library, and that no other includes. */
export async function rootCharts(
  charts: readonly string[],
  folders: Folders,
  namespace = "default",
): Promise<Renderable[]> {
  const outer = charts.filter((chart) => !charts.some((other) => isWithin(join(other, "charts"), chart)));
  const read = new Map<string, ChartFile | undefined>();
  for (const chart of outer) read.set(chart, await chartFileOf(chart, folders).catch(() => undefined));
  const included = [...read].flatMap(([chart, file]) =>
    (file?.dependencies ?? [])
      .flatMap(({ repository }) => localPathOf(repository) ?? [])
      .map((path) => join(chart, path)),
  );
  return [...read]
    .filter(([chart, file]) => file?.type !== "library" && !included.includes(chart))
    .map(([folder, file]) => {
      const release = /^[a-z\d][a-z\d-]{0,50}[a-z\d]$/.test(file?.name ?? "") ? (file?.name as string) : "release";
      const update = file?.dependencies.length ? " --dependency-update" : "";
      const render = async (): Promise<Document[]> => {
        const stage: Stage = new Map();
        await new ChartCopier(stage, folders).copyChart(folder, "chart");
        const command = ["helm", "template", release, "./chart", `--namespace=${namespace}`, ...FLAGS] as const;
        return documentsIn(await runIn(stage, [command], folders), stage, folder, folders);
      };
      const command = shellCommand`helm template ${release} ${folders.nameOf(folder)}` + update;
      return { kind: "chart", folder, command, resources: [], render };
    });
}

function localPathOf(repository: string): string | undefined {
  return /^file:\/\/(.*?)\/*$/.exec(repository)?.[1];
}

async function chartFileOf(chart: string, folders: Folders): Promise<ChartFile> {
  const [document] = documentsOf(await readText(folders.nameOf(folders.follow(chart, "Chart.yaml"))));
  try {
    return readChartFile(document?.value);
  } catch (error) {
    throw error instanceof DecodeError ? new InputError(error.message, document?.locate(error.path)) : error;
  }
}

class ChartCopier {
  readonly #stage: Stage;
  readonly #folders: Folders;
  #entries = 0;

  constructor(stage: Stage, folders: Folders) {
    this.#stage = stage;
    this.#folders = folders;
  }

  /** Also does what `helm dependency build` does for a dependency in the repository. */
  async copyChart(chart: string, to: string, depth = 0): Promise<void> {
    this.#copy(chart, to, depth);
    if (existsSync(join(chart, ".helmignore")))
      this.#stage.set(`${to}/.helmignore`, { copyOf: this.#folders.follow(chart, ".helmignore") });
    const vendored = isFolder(join(chart, "charts")) ? entriesOf(join(chart, "charts")).map(({ name }) => name) : [];
    const missing = (await chartFileOf(chart, this.#folders)).dependencies.filter(
      ({ name }) => !vendored.some((each) => each === name || each.startsWith(`${name}-`)),
    );
    const remote = missing.filter(({ repository }) => repository && !localPathOf(repository)).map(({ name }) => name);
    if (remote.length > 0) throw new Unchecked(`it needs the remote chart ${listed([...new Set(remote)])}`);
    const paths = new Set(missing.flatMap(({ repository }) => localPathOf(repository) ?? []));
    for (const [index, path] of [...paths].entries())
      await this.copyChart(this.#folders.follow(chart, path), `${to}/charts/local${index}`, depth + 1);
  }

  #copy(folder: string, to: string, depth: number): void {
    for (const { name } of entriesOf(folder)) {
      if (++this.#entries > MAX_ENTRIES || depth > 30)
        throw new Unchecked("it has too many files, or links in a circle");
      const real = this.#folders.follow(folder, name);
      if (isFolder(real)) this.#copy(real, `${to}/${name}`, depth + 1);
      else this.#stage.set(`${to}/${name}`, { copyOf: real });
    }
  }
}

/** Helm names each document's template in a comment. The line is that of the `kind`, as no closer one is known. */
async function documentsIn(output: string, stage: Stage, chart: string, folders: Folders): Promise<Document[]> {
  const documents: Document[] = [];
  for (const text of output.split(/^(?=# Source: )/m)) {
    const source = stage.get(`chart/${/^# Source: [^/]+\/(.*)/.exec(text)?.[1]}`);
    const file = folders.nameOf(source && "copyOf" in source ? source.copyOf : join(chart, "Chart.yaml"));
    const lines = (await readText(file)).text.split("\n").map((line) => line.replace(/["'\s]/g, ""));
    for (const { value } of documentsOf({ file, text })) {
      const line = lines.indexOf(`kind:${isMapping(value) && value.kind}`) + 1 || 1;
      documents.push({ value, locate: () => ({ file, line }) });
    }
  }
  return documents;
}
