import fc from "fast-check";
import { expect, test } from "vitest";
import { countRetransmitted, MIN_RETRANSMITTED } from "../../../src/health/diagnosis/packet-faults.ts";

/** Sixteen handshakes, 50 ms apart, each ending when `endOf` says. */
const handshakes = (endOf, result = () => "certificate-untrusted") =>
  Array.from({ length: 16 }, (_, index) => ({
    result: result(index),
    began: index * 50,
    ended: endOf(index * 50, index),
  }));

test("handshakes that wait a second while later ones go through have lost a packet", () => {
  expect(countRetransmitted(handshakes((began, index) => began + (index % 4 === 0 ? 1010 : 10)))).toBe(4);
});

test("a busy server, which answers in order however late, has lost none", () => {
  const property = fc.property(fc.array(fc.nat(3000), { minLength: 16, maxLength: 16 }), (work) => {
    let free = 0;
    const served = handshakes((began, index) => {
      free = Math.max(free, began) + work[index];
      return free;
    });
    expect(countRetransmitted(served)).toBe(0);
  });
  fc.assert(property, { seed: 1 });
});

test("a busy machine, on which handshakes take one to five seconds in any order, has lost none", () => {
  const property = fc.property(
    fc.array(fc.integer({ min: 1000, max: 5000 }), { minLength: 16, maxLength: 16 }),
    (took) => {
      expect(countRetransmitted(handshakes((began, index) => began + took[index]))).toBe(0);
    },
  );
  fc.assert(property, { seed: 1 });
});

test("one replica that stalls, or is dead, beside one that answers is no packet loss", () => {
  const stalled = handshakes((began, index) => (index % 2 ? 2000 + index : began + 10));
  expect(countRetransmitted(stalled)).toBeLessThan(MIN_RETRANSMITTED);
  const dead = handshakes(
    (began, index) => began + (index % 2 ? 4000 : 10),
    (index) => (index % 2 ? "silent" : "certificate-untrusted"),
  );
  expect(countRetransmitted(dead)).toBe(0);
});
