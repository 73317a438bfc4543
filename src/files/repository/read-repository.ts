import { availableParallelism } from "node:os";
import { basename, dirname, resolve } from "node:path";
import pMap from "p-map";
import type { Apply } from "../../engine/applies.ts";
import type { Manifest } from "../../engine/apply.ts";
import type { Unknown } from "../../util/fact.ts";
import { groupBy } from "../../util/group-by.ts";
import { InputError } from "../../util/input-error.ts";
import { counted, listed } from "../../util/text/phrases.ts";
import type { Document } from "../../util/yaml/documents.ts";
import { marksBundle } from "../dumps/layout.ts";
import type { InputDocument } from "../manifests.ts";
import { findFiles } from "../read.ts";
import { appliesOf } from "./applies.ts";
import { chartFoldersAmong, isPartOfChart, rootCharts } from "./charts.ts";
import { Folders, isFolder, isWithin, realPathOf, Unchecked } from "./folders.ts";
import { type FileRead, withInventoriesJoined } from "./inventory.ts";
import { Overlays } from "./overlays.ts";
import { Reading } from "./reading.ts";
import type { Renderable } from "./renderable.ts";

export interface RepositoryOptions {
  readonly exclude?: readonly string[];
  readonly render?: boolean;
  readonly namespace?: string | undefined;
}

export interface Repository {
  /** The documents of the plain files. */
  readonly documents: readonly InputDocument[];
  /** Their objects. */
  readonly manifests: readonly Manifest[];
  readonly applies: readonly Apply[];
  readonly unknown: readonly Unknown[];
  /** The plain manifests that do not parse. */
  readonly errors: readonly InputError[];
  /** The files of a support bundle or must-gather folder that hold nothing for the rules. */
  readonly skipped: readonly string[];
  /** "4 files, 2 overlays and 1 chart". Absent if no folder was named. */
  readonly sources: string | undefined;
  /** Whether any Kubernetes object was read, of whatever kind. */
  readonly hasObjects: boolean;
}

const MANIFEST = /\.(ya?ml|json)$/i;
const TEMPLATE = /\.(ya?ml|json)\.(j2|jinja2?|tm?pl|gotmpl|tftpl|template|erb)$|\.jsonnet$/i;

/** What `check` judges in these files and folders. Throws an InputError for a named file that is missing, or a failed command's output. */
export async function readRepository(paths: readonly string[], options: RepositoryOptions): Promise<Repository> {
  const folders = new Folders(
    [...new Set(paths)].filter((path) => path !== "-" && isFolder(path)),
    options.exclude ?? [],
  );
  const reading = new Reading(folders, options.namespace);
  const named = findFiles(paths.filter((path) => path === "-" || !(isFolder(path) || folders.excludes(resolve(path)))));
  // What is named one by one is in every apply of plain files.
  const given: FileRead[] = [];
  for (const file of named) given.push({ path: "", documents: await reading.documentsOf(file) });

  const walked = folders.walk();
  const bundles = folders.roots.filter(({ real }) =>
    walked.files.some((file) => isWithin(real, file) && marksBundle(file)),
  );
  const isBundled = (file: string): boolean => bundles.some(({ real }) => isWithin(real, file));
  for (const path of walked.files.filter((file) => isBundled(file) && MANIFEST.test(file)))
    given.push({ path: "", documents: await reading.documentsInBundle(path) });
  const files = walked.files.filter((file) => !isBundled(file));
  for (const link of walked.linksOutside.filter((each) => MANIFEST.test(each) || isFolder(each)))
    reading.couldNotCheck(folders.nameOf(link), "it is a link that leads outside the checked folder");

  const charts = chartFoldersAmong(files);
  const outsideCharts = files.filter((file) => !isPartOfChart(file, charts));
  const overlays = await Overlays.among(outsideCharts, folders);
  for (const [folder, error] of overlays.unreadable) await reading.noteUnreadable(folder, error, files);
  const rendered = await renderAll(
    [...overlays.roots(), ...(await rootCharts(charts, folders, options.namespace))],
    reading,
    options,
  );

  const seen = new Set(named.map(({ path }) => realPathOf(path)));
  const found: FileRead[] = [];
  for (const path of outsideCharts.filter((file) => MANIFEST.test(file))) {
    const real = realPathOf(path) ?? path;
    const isPlain =
      (options.render === false && overlays.isResource(real)) || !(overlays.owns(path) || overlays.owns(real));
    if (isPlain && !seen.has(real)) found.push({ path, documents: await reading.documentsAt(path) });
    seen.add(real);
  }
  const templates = outsideCharts.filter((file) => TEMPLATE.test(file));
  for (const some of groupBy(templates, dirname))
    reading.noteTemplate(`${listed(some.map((file) => basename(file)))} in ${folders.nameOf(dirname(some[0]))}`);

  const plain = [...given, ...(await withInventoriesJoined(found, files, folders))];
  reading.expect([...plain, ...rendered]);
  const ofPlain = reading.decode(plain);
  const ofRendered = rendered.flatMap((each) =>
    reading.decode([each], each.kind).map((placed) => ({ ...placed, name: each.name })),
  );
  const used = plain.filter((_, index) => ofPlain[index]?.manifests.length);
  return {
    documents: plain.flatMap(({ documents }) => documents),
    manifests: ofPlain.flatMap(({ manifests }) => manifests),
    applies: appliesOf(ofPlain, ofRendered),
    unknown: reading.unknown,
    errors: reading.errors,
    skipped: reading.skipped,
    sources: folders.roots.length > 0 ? describeSources(used, rendered) : undefined,
    hasObjects: reading.hasObjects,
  };
}

interface Rendered extends FileRead {
  readonly kind: Renderable["kind"];
  readonly name: string;
}

function describeSources(plain: readonly FileRead[], rendered: readonly Rendered[]): string {
  const counts = {
    file: new Set(plain.flatMap(({ documents }) => documents.map(({ file }) => file))).size,
    overlay: rendered.filter(({ kind }) => kind === "overlay").length,
    chart: rendered.filter(({ kind }) => kind === "chart").length,
  };
  return listed(Object.entries(counts).flatMap(([noun, count]) => (count > 0 ? counted(count, noun) : [])));
}

async function renderAll(
  all: readonly Renderable[],
  reading: Reading,
  { render }: RepositoryOptions,
): Promise<Rendered[]> {
  const attempt = async (each: Renderable): Promise<Document[] | Error> => {
    if (render === false) return new Unchecked("--no-render was given");
    return each.render().catch((error) => {
      if (error instanceof Unchecked || error instanceof InputError) return error;
      throw error;
    });
  };
  const results = await pMap(all, attempt, { concurrency: availableParallelism() });
  const rendered: Rendered[] = [];
  for (const [index, { kind, folder, command, resources }] of all.entries()) {
    const result = results[index] ?? [];
    const name = `the ${kind} ${reading.folders.nameOf(folder)}`;
    if (Array.isArray(result)) {
      rendered.push({ kind, name, path: folder, documents: result });
      continue;
    }
    reading.couldNotCheck(name, `${result.message}. Render it with: ${command}`);
    // One of them that does not parse is an error all the same.
    if (render !== false) for (const path of resources) await reading.documentsAt(path);
  }
  return rendered;
}
