import fc from "fast-check";
import { expect, test } from "vitest";
import { endpointSlices } from "../../../src/kube/services.ts";
import { Packer } from "../../../src/snapshot/packing.ts";
import { Snapshot } from "../../../src/snapshot/snapshot.ts";

const json = fc.json({ maxDepth: 3, stringUnit: "binary" }).map((text) => JSON.parse(text));

test("whatever is packed comes back, however much was packed since", () => {
  const odd = JSON.parse('{"__proto__":[-1,[0]],"":"\\ud800"}');
  const property = fc.property(fc.array(json, { maxLength: 6 }), (values) => {
    const packer = new Packer();
    const packed = values.map((value) => packer.pack(value));
    expect(JSON.stringify(packed.map((text) => packer.unpack(text)))).toBe(JSON.stringify(values));
    expect(values.map((value) => packer.pack(value))).toEqual(packed);
  });
  fc.assert(property, { seed: 7, numRuns: 500, examples: [[[odd]]] });
});

const sliceOf = (name, service, address) =>
  endpointSlices.read({
    metadata: { name, labels: { "kubernetes.io/service-name": service } },
    endpoints: [{ addresses: [address], conditions: { ready: false } }],
  });

test("a packed feed lists, finds and reports changes just as a plain one does", () => {
  const plain = { ...endpointSlices, id: "plain", seldomRead: undefined };
  const step = fc.tuple(
    fc.constantFrom("x", "y", "z"),
    fc.constantFrom("a", "b", "remove"),
    fc.constantFrom("10.0.0.1", "10.0.0.2"),
  );
  const historyOf = (feed, steps) => {
    const snapshot = new Snapshot();
    const seen = [];
    snapshot.onChange = (_feed, key) => seen.push(key);
    for (const [name, service, address] of steps) {
      if (service === "remove") snapshot.remove(feed, `default/${name}`);
      else snapshot.put(feed, sliceOf(name, service, address));
      seen.push(snapshot.list(feed), snapshot.find(feed, "default/a"), snapshot.get(feed, "default/x"));
    }
    return seen;
  };
  const property = fc.property(fc.array(step, { maxLength: 30 }), (steps) => {
    expect(historyOf(endpointSlices, steps)).toStrictEqual(historyOf(plain, steps));
  });
  fc.assert(property, { seed: 7, numRuns: 300 });
});

test("a packed object that was found stays the same object until it changes", () => {
  const snapshot = new Snapshot();
  const foundAfter = (address) => {
    snapshot.put(endpointSlices, sliceOf("x", "a", address));
    return snapshot.find(endpointSlices, "default/a")[0];
  };
  const [first, second, moved] = ["10.0.0.1", "10.0.0.1", "10.0.0.2"].map(foundAfter);
  expect(second).toBe(first);
  expect(moved.endpoints[0].addresses).toEqual(["10.0.0.2"]);
});
