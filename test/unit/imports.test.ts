import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { expect, test } from "vitest";

const PURE = ["text", "net", "kube", "cni", "snapshot", "rules", "policy", "engine", "admission", "gate", "report"];
const LAYERS = [...PURE, "sources", "probe", "controller", "server", "cli", "main.ts"];

/** What a pure layer may take from outside: these only compute. */
const COMPUTING = ["node:crypto", "node:util", "ajv", "ip-address", "js-yaml", "yaml", "fastest-levenshtein"];

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => ({ file, layer: file.split(sep)[0], text: readFileSync(join("src", file), "utf8") }));

const imports = files.flatMap(({ file, layer, text }) =>
  [...text.matchAll(/(?:\bfrom |^import |\bimport\(\s*)"([^"]+)"(?=;|\s*\)| with)/gm)].map(([, name]) => {
    const target = name.startsWith(".") ? relative("src", join("src", dirname(file), name)).split(sep)[0] : undefined;
    return { file, layer, name, target };
  }),
);

test("every folder of src/ is a layer", () => {
  expect(new Set(files.map(({ layer }) => layer))).toEqual(new Set(LAYERS));
});

test("imports point up the list of layers, never down", () => {
  const inside = imports.filter(({ target }) => LAYERS.includes(target));
  expect(inside.length).toBeGreaterThan(files.length);
  expect(inside.filter(({ layer, target }) => LAYERS.indexOf(target) > LAYERS.indexOf(layer))).toEqual([]);
});

test("the pure layers do no I/O, and read no clock, chance or environment", () => {
  const outside = imports.filter(({ layer, target }) => PURE.includes(layer) && target === undefined);
  expect(outside.filter(({ name }) => !COMPUTING.some((allowed) => name.startsWith(allowed)))).toEqual([]);
  const impure = /\bDate\.now\(|new Date\(\)|\bperformance\.|Math\.random\(|\bprocess\.\w|\bsetTimeout\(|\bconsole\./;
  expect(files.filter(({ layer, text }) => PURE.includes(layer) && impure.test(text)).map(({ file }) => file)).toEqual(
    [],
  );
});
