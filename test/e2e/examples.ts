import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { load, loadAll } from "js-yaml";

export function objectsIn(file: string) {
  return loadAll(readFileSync(file, "utf8")).filter(Boolean);
}

/** The files of an example's cluster, and the inputs of its cases that are writes to that cluster. */
export type Example = Record<"state" | "inputs", string[]>;

export function exampleAt(folder: string): Example {
  const caseFile = `examples/${folder}/cases.yaml`;
  const { state, cases } = load(readFileSync(caseFile, "utf8"));
  const pathOf = (name: string) => resolve(dirname(caseFile), name);
  const inputs = cases.filter((each) => typeof each.input === "string" && !each.state).map(({ input }) => input);
  return {
    state: [state].flat().map(pathOf),
    inputs: [...new Set<string>(inputs)].map(pathOf),
  };
}
