import { expect, test } from "vitest";
import { Cache } from "../../../../src/kube/cache/cache.ts";
import { nodes } from "../../../../src/network/shared-resources.ts";
import { sampleNodes } from "../../../../src/probe/node-pairs/sample.ts";

const node = (name, address, labels = {}, ready = "True") => ({
  metadata: { name, labels },
  status: { addresses: [{ type: "InternalIP", address }], conditions: [{ type: "Ready", status: ready }] },
});

function sampleOf(...all) {
  const cache = new Cache();
  for (const each of all) cache.put(nodes, nodes.read(each));
  const sample = sampleNodes(cache);
  return { names: sample.nodes.map(({ name }) => name), note: sample.note };
}

const cp = node("cp", "10.0.0.1", { "node-role.kubernetes.io/control-plane": "" });

test("takes the Ready workers, and the control plane only for lack of them", () => {
  const [w1, down] = [node("w1", "10.0.1.1"), node("down", "10.0.1.3", {}, "False")];
  expect(sampleOf(cp, w1, node("w2", "10.0.1.2"), down)).toEqual({ names: ["w1", "w2"], note: undefined });
  expect(sampleOf(cp, w1, down).names).toEqual(["cp", "w1"]);
});

test("a large cluster is sampled by subnet and zone, and says so", () => {
  const many = Array.from({ length: 50 }, (_, n) => node(`a-${n}`, `10.0.1.${n + 1}`));
  const zoned = node("y", "10.0.1.200", { "topology.kubernetes.io/zone": "b" });
  const { names, note } = sampleOf(...many, zoned, node("z", "10.0.2.1"));
  expect(names).toEqual(expect.arrayContaining(["y", "z"]));
  expect(note).toBe("A sample of 7 of 52 nodes, from 3 of 3 combinations of subnet and zone.");
});
