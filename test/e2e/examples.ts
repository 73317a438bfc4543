import { readFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { load, loadAll } from "js-yaml";

export function objectsIn(file: string) {
  return loadAll(readFileSync(file, "utf8")).filter(Boolean);
}

/** An example's cluster, and the input files of its cases that are writes to that cluster. */
export function exampleAt(caseFile: string) {
  const { state, policy, cases } = load(readFileSync(caseFile, "utf8"));
  const pathOf = (name: string) => resolve(dirname(caseFile), name);
  const inputs = cases.filter((each) => typeof each.input === "string" && !each.state).map(({ input }) => input);
  return {
    state: [state].flat().map(pathOf),
    policy: policy && pathOf(policy),
    inputs: [...new Set<string>(inputs)].map(pathOf),
  };
}
