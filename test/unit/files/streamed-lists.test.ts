import { truncateSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { deploymentOf, FULL, populationOf, shrunk } from "../../../bench/population.ts";
import { RESOURCES } from "../../../src/engine/resources.ts";
import { readDocuments } from "../../../src/files/documents.ts";
import { StreamedLists } from "../../../src/files/dumps/streamed-lists.ts";
import { manifestsOf } from "../../../src/files/manifests.ts";
import { readDatedState, stateOf } from "../../../src/files/state.ts";
import { documentsOf } from "../../../src/util/yaml/documents.ts";
import { folderWith } from "./folder.ts";

const stored = (object) => ({ ...object, metadata: { ...object.metadata, uid: `uid-${object.metadata.name}` } });
const OBJECTS = [
  ...populationOf({ ...shrunk(FULL, 200), services: 4 }).flat(),
  deploymentOf("shop", "checker"),
  {
    apiVersion: "apps/v1",
    kind: "ControllerRevision",
    metadata: { name: "é", creationTimestamp: "2027-01-05T10:00:00Z" },
  },
  {
    apiVersion: "v1",
    kind: "Node",
    metadata: { name: "cp" },
    status: { conditions: [{ type: "Ready", status: "True", lastHeartbeatTime: "2027-01-05T09:30:00Z" }] },
  },
].map(stored);

const plainList = (items, indent = 4) => JSON.stringify({ apiVersion: "v1", items, kind: "List" }, null, indent);
const typedList = ({ apiVersion, kind, ...item }, indent = 4) =>
  JSON.stringify({ kind: `${kind}List`, apiVersion, items: [item] }, null, indent);

function streamed(text, size = 65_536) {
  const lists = new StreamedLists("dump.json");
  for (let at = 0; at < text.length; at += size) lists.write({ text: text.slice(at, at + size) });
  return lists.end();
}

function contentsOf(documents) {
  const { cluster, takenAt, unknown } = stateOf(documents);
  const lines = documents.flatMap((document) => [...manifestsOf(document)].map(({ locate }) => locate([]).line));
  return { takenAt, unknown, lines, objects: RESOURCES.map((each) => [cluster.syncState(each), cluster.list(each)]) };
}

test("however it is cut, a streamed dump gives the cluster and the lines that it gives when read whole", () => {
  const shape = fc.record({
    objects: fc.shuffledSubarray(OBJECTS, { minLength: 12 }),
    typed: fc.boolean(),
    indent: fc.constantFrom(0, 4),
    size: fc.integer({ min: 1, max: 5000 }),
  });
  const property = fc.property(shape, ({ objects, typed, indent, size }) => {
    const text = typed ? objects.map((each) => typedList(each, indent)).join("\n") : plainList(objects, indent);
    expect(contentsOf(streamed(text, size))).toEqual(contentsOf([...documentsOf({ file: "dump.json", text })]));
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});

const pod = (name, spec = {}) => stored({ apiVersion: "v1", kind: "Pod", metadata: { name }, spec });

test("a file past 64 MiB opens, without its logs and its unread fields", async () => {
  const containers = [{ env: [{ name: "PASSWORD", value: "s".repeat(2 ** 20) }] }];
  const log = (word) => `==== ${word} logs for container app of pod shop/app ====\n`;
  const pods = Array.from({ length: 65 }, (_, n) => typedList(pod(`app-${n}`, { containers }), 0));
  const folder = folderWith({ "dump.json": pods.join(`\n${log("START")}{ not JSON\n${log("END")}`) });
  const { documents } = await readDocuments([folder]);
  expect(documents.map(({ locate }) => locate(["items", 0]).line)).toEqual(pods.map((_, n) => 1 + 4 * n));
  expect(JSON.stringify(documents)).not.toContain("PASSWORD");
}, 30_000);

test("a redactor's mark is unknown in a streamed dump too", () => {
  const hidden = { ...pod("app"), status: { podIP: "***HIDDEN***" } };
  const [manifest] = streamed(plainList([hidden])).flatMap((document) => [...manifestsOf(document)]);
  expect(manifest?.object).toMatchObject({ metadata: { name: "app" } });
  expect(JSON.stringify(manifest?.object)).not.toMatch(/HIDDEN|REDACTED/);
});

test.each([
  ['{"items": [\n{"a": hunter2}]}', "dump.json:2: not valid JSON"],
  ['{"items": []}\nerror: hunter2', "dump.json:2: not valid JSON"],
  [
    '{"items": []}\n{"items": [\n{',
    "dump.json:2: the JSON object that starts here never ends; the file may be cut off",
  ],
  [`{"items": ${"[".repeat(300)}`, "dump.json:1: nested deeper than the limit of 200 levels"],
  [plainList([pod("app", { nodeName: 5 })]), "dump.json:4: Pod: spec.nodeName must be a string, not a number"],
  [`{"items": ["${"x".repeat(17 * 2 ** 20)}`, "dump.json:1: a string is longer than the limit of 16 MiB"],
])("bad input %# is refused with its line, and is not quoted", (text, message) => {
  expect(() => streamed(text)).toThrow(expect.objectContaining({ message }));
});

test("a file past 4 GiB is refused by its size, before its text is parsed", async () => {
  const path = join(folderWith({ "dump.json": '{"items": [' }), "dump.json");
  truncateSync(path, 4 * 2 ** 30 + 1);
  await expect(readDatedState(path)).rejects.toThrow("dump.json: is larger than the limit of 4 GiB for a dump");
});
