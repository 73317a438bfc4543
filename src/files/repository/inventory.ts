// An Ansible inventory spreads one cluster over several files: kubespray's ranges in group_vars, its hosts beside that.
import { dirname, sep } from "node:path";
import { isMapping } from "../../util/decode.ts";
import { groupBy } from "../../util/group-by.ts";
import { InputError } from "../../util/input-error.ts";
import { type Document, documentsOf } from "../../util/yaml/documents.ts";
import { readText } from "../read.ts";
import type { Folders } from "./folders.ts";

const GROUP_VARS = `${sep}group_vars${sep}`;
const RANGES = ["kube_service_addresses", "kube_pods_subnet"];
const HOSTS_FILE = /[/\\]([^/\\]*(hosts|inventory)[^/\\]*\.(ini|ya?ml)|hosts|inventory)$/;

export interface FileRead {
  readonly path: string;
  readonly documents: readonly Document[];
}

function setsRange({ documents: [first] }: FileRead): boolean {
  return isMapping(first?.value) && RANGES.some((key) => key in (first.value as object));
}

/** The files, with those that set the ranges of one inventory joined into one that also has its hosts. */
export async function withInventoriesJoined(
  read: readonly FileRead[],
  all: readonly string[],
  folders: Folders,
): Promise<FileRead[]> {
  const parts = read.filter((file) => file.path.includes(GROUP_VARS) && setsRange(file));
  const joined: FileRead[] = [];
  const inventoryOf = ({ path }: FileRead): string => path.slice(0, path.lastIndexOf(GROUP_VARS));
  for (const files of groupBy(parts, inventoryOf)) {
    const hosts = {};
    for (const path of all.filter((each) => dirname(each) === inventoryOf(files[0]) && HOSTS_FILE.test(each)))
      Object.assign(hosts, await hostsIn(folders.nameOf(path)));
    // The variables of the group `all` give way to any other group's.
    const isOfAll = ({ path }: FileRead): number => Number(/group_vars.all\b/.test(path));
    const documents = files
      .toSorted((a, b) => isOfAll(b) - isOfAll(a))
      .map(({ documents: [first] }) => first as Document);
    const value = Object.assign({}, ...documents.map((each) => each.value), hosts);
    const locate: Document["locate"] = (path) =>
      (documents.findLast((each) => String(path[0]) in (each.value as object)) ?? (documents[0] as Document)).locate(
        path,
      );
    joined.push({ path: files[0].path, documents: [{ value, locate }] });
  }
  return [...read.filter((file) => !parts.includes(file)), ...joined];
}

/** The groups of a YAML inventory, or the hosts of an INI one in the same form. */
async function hostsIn(path: string): Promise<unknown> {
  try {
    const file = await readText(path);
    if (/\.ya?ml$/.test(path)) return [...documentsOf(file)][0]?.value;
    const hosts = file.text.split("\n").flatMap((line) => {
      const [name = "", ...words] = line
        .replace(/(^|\s)[#;].*/, "")
        .trim()
        .split(/\s+/);
      const variables = words.map((word) => word.replace(/["']/g, "").split("="));
      return variables.length > 0 ? [[name, Object.fromEntries(variables)]] : [];
    });
    return { all: { hosts: Object.fromEntries(hosts) } };
  } catch (error) {
    // The report then says that the machines' addresses were not checked.
    if (error instanceof InputError) return {};
    throw error;
  }
}
