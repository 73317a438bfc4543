import { readdirSync, readFileSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import { expect, test } from "vitest";

const PURE = [
  "util",
  "kube",
  "network",
  "calls",
  "netpol",
  "evidence",
  "health",
  "rules",
  "policy",
  "engine",
  "report",
];
const LAYERS = [...PURE, "files", "client", "repair", "probe", "gate", "admission", "manager", "cli", "main.ts"];

/** Logging, timers and rate limits: the one part of a pure layer that touches the outside. */
const RUNTIME = join("util", "runtime");

/** What pure code may take from outside: these only compute. */
const COMPUTING = [
  "node:crypto",
  "node:util",
  "ajv",
  "ip-address",
  "js-yaml",
  "yaml",
  "fastest-levenshtein",
  "picocolors",
];

const layerOf = (file) => file.split(sep)[0];
const isPure = (file) => PURE.includes(layerOf(file)) && !file.startsWith(RUNTIME);

const files = readdirSync("src", { recursive: true, encoding: "utf8" })
  .filter((file) => file.endsWith(".ts"))
  .map((file) => ({ file, text: readFileSync(join("src", file), "utf8") }));

const imports = files.flatMap(({ file, text }) =>
  [...text.matchAll(/(?:\bfrom |^import |\bimport\(\s*)"([^"]+)"(?=;|\s*\)| with)/gm)].map(([, name]) => ({
    file,
    name,
    target: name.startsWith(".") ? join(dirname(file), name) : undefined,
  })),
);
const inside = imports.filter(({ target }) => target && LAYERS.includes(layerOf(target)));

test("every folder of src/ is a layer", () => {
  expect(new Set(files.map(({ file }) => layerOf(file)))).toEqual(new Set(LAYERS));
});

test("a layer imports only from itself and the layers before it", () => {
  expect(inside.length).toBeGreaterThan(files.length);
  const position = (file) => LAYERS.indexOf(layerOf(file));
  expect(inside.filter(({ file, target }) => position(target) > position(file))).toEqual([]);
});

test("no file imports itself by way of others, not even for a type", () => {
  const visited = new Set();
  const circles = [];
  const visit = (file, trail) => {
    if (trail.includes(file)) circles.push([...trail.slice(trail.indexOf(file)), file].join(" -> "));
    if (visited.has(file)) return;
    visited.add(file);
    for (const { target } of inside.filter((each) => each.file === file)) visit(target, [...trail, file]);
  };
  for (const { file } of files) visit(file, []);
  expect(circles).toEqual([]);
});

test("the pure layers do no I/O, and read no clock, chance or environment", () => {
  const isAllowed = ({ name, target }) =>
    target ? !target.startsWith(RUNTIME) : COMPUTING.some((allowed) => name.startsWith(allowed));
  expect(imports.filter((each) => isPure(each.file) && !isAllowed(each))).toEqual([]);
  const impure = /\bDate\.now\(|new Date\(\)|\bperformance\.|Math\.random\(|\bprocess\.\w|\bsetTimeout\(|\bconsole\./;
  expect(files.filter(({ file, text }) => isPure(file) && impure.test(text)).map(({ file }) => file)).toEqual([]);
});

test("only health reads the evidence of calls, or tells a backend's state from a probe's", () => {
  const textsIn = (...layers) => files.filter(({ file }) => layers.includes(layerOf(file)));
  const matching = (some, pattern) => some.filter(({ text }) => pattern.test(text)).map(({ file }) => file);
  const surfaces = textsIn("rules", "policy", "engine", "report", "repair", "admission", "manager", "cli");
  expect(surfaces.length).toBeGreaterThan(50);
  const judging =
    /\b(probeResult|callResult)\??\.(state|cause|certificates|failure)\b|\bverdictOfCounts\(|\bwasAnswered\(/;
  expect(matching(surfaces, judging)).toEqual([]);
  // A cause is set where it is found. Spreading an object and giving it another cause would rewrite one.
  const outsideHealth = files.filter(({ file }) => layerOf(file) !== "health");
  expect(matching(outsideHealth, /\{\s*\.\.\.[\w.]+,[^{}]*\bcause:/)).toEqual([]);
});

test("a Write stands for a review, a manifest or a stored object, and is never made up to ask a question", () => {
  const making = files.filter(({ text }) => /\bas Write\b|\bsubject: "(WebhookConfiguration|APIService)"/.test(text));
  expect(making.map(({ file }) => file).sort()).toEqual(["admission/review.ts", "engine/apply.ts", "engine/audit.ts"]);
});
