import { join } from "node:path";
import { expect, test } from "vitest";
import { audit } from "../../../src/engine/audit.ts";
import { combine } from "../../../src/engine/judge.ts";
import { save } from "../../../src/engine/snapshot.ts";
import { readDatedState } from "../../../src/files/state.ts";
import { pods } from "../../../src/kube/pods.ts";
import { services } from "../../../src/kube/services.ts";
import { nodes } from "../../../src/network/shared-resources.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { folderWith, refusal } from "../files/folder.ts";

const reopened = (text: string) => readDatedState(folderWith({ "snapshot.json": text }));
const saved = (fields: object) =>
  JSON.stringify({ apiVersion: "reachguard.dev/v1alpha1", kind: "Snapshot", feeds: {}, ...fields }, null, 1);

test.each(["examples/1-ovn-kubernetes", "examples/4-kuryr"])("%s has the same findings once saved", async (folder) => {
  const { cluster } = await readDatedState(folder);
  const before = combine(audit(cluster, BASELINE, 0));
  expect(before.findings).not.toEqual([]);
  expect(combine(audit((await reopened(save(cluster, 0))).cluster, BASELINE, 0))).toEqual(before);
});

test("sync errors, completeness and the time are kept", async () => {
  const { cluster: original } = await readDatedState("examples/1-ovn-kubernetes/virt-api.yaml");
  original.markUnsynced(nodes, "reading nodes is forbidden");
  const { cluster, takenAt } = await reopened(save(original, 5000));
  expect([cluster.complete(services), cluster.complete(pods), cluster.syncError(pods)]).toEqual([
    true,
    false,
    undefined,
  ]);
  expect([cluster.syncState(nodes), cluster.syncError(nodes), takenAt]).toEqual([
    "forbidden",
    "reading nodes is forbidden",
    5000,
  ]);
});

test("a resource that the snapshot lacks is unknown, and one from a later release is passed over", async () => {
  const { cluster } = await reopened(saved({ feeds: { later: { items: 1 }, pods: { complete: true } } }));
  expect([cluster.syncState(services), cluster.complete(services), cluster.complete(pods)]).toEqual([
    "not-saved",
    false,
    true,
  ]);
});

test("manifests beside a snapshot add to it, and prove no absence", async () => {
  const files = { "a.yaml": "{kind: Service, metadata: {name: a}}", "b.json": saved({ feeds: { services: {} } }) };
  const { cluster } = await readDatedState(folderWith(files));
  expect([cluster.list(services).length, cluster.complete(services)]).toEqual([1, false]);
});

test.each([
  [
    saved({ apiVersion: "reachguard.dev/v2" }),
    "s.json:2: apiVersion must be reachguard.dev/v1alpha1; a newer reachguard wrote this snapshot",
  ],
  [saved({ feeds: [] }), "s.json:4: feeds must be a mapping"],
  [
    saved({ feeds: { services: { items: [{ spec: { ports: 1 } }] } } }),
    "s.json:9: feeds.services.items[0].spec.ports must be a list, not a number",
  ],
  [saved({}).slice(0, -2), "s.json:4: not valid YAML: unexpected end of the stream within a flow collection"],
  [`${saved({})}\n${saved({})}`, "s.json:6: a state can hold only one saved snapshot, and this is a second"],
])("bad snapshot %# is refused", async (text, message) => {
  const folder = folderWith({ "s.json": text });
  expect(await refusal(readDatedState(join(folder, "s.json")), folder)).toBe(message);
});
