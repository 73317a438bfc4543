import fc from "fast-check";
import { expect, test } from "vitest";
import { parseCalicoSelector } from "../../../src/netpol/calico-selector.ts";
import { labelTest } from "../../../src/netpol/match.ts";

const holds = (property) => fc.assert(property, { seed: 1, numRuns: 500 });
const matches = (text, labels, isUnknown?) => parseCalicoSelector(text)(labelTest(labels, isUnknown));

const key = fc.constantFrom("app", "in", "has", "all", "example.com/a-b_c");
const value = fc.constantFrom("", "a", "ab", "b && c", "(");
const labels = fc.dictionary(key, value);

/** A selector's text, with what it should say of a set of labels. */
const { selector } = fc.letrec((tie) => ({
  selector: fc.oneof(
    { maxDepth: 4 },
    fc
      .tuple(key, value, value)
      .chain(([k, v, w]) =>
        fc.constantFrom(
          ["all()", () => true],
          [`has( ${k} )`, (l) => k in l],
          [`${k}=='${v}'`, (l) => l[k] === v],
          [`${k} != "${v}"`, (l) => l[k] !== v],
          [`${k} in {'${v}', "${w}"}`, (l) => [v, w].includes(l[k])],
          [`${k} not in {'${v}'}`, (l) => l[k] !== v],
          [`${k} contains '${v}'`, (l) => k in l && l[k].includes(v)],
          [`${k} starts with '${v}'`, (l) => k in l && l[k].startsWith(v)],
          [`${k} ends with '${v}'`, (l) => k in l && l[k].endsWith(v)],
        ),
      ),
    tie("selector").map(([text, says]) => [`!(${text})`, (l) => !says(l)]),
    fc
      .tuple(tie("selector"), tie("selector"), tie("selector"))
      .map(([a, b, c]) => [`(${a[0]}) || (${b[0]}) && (${c[0]})`, (l) => a[1](l) || (b[1](l) && c[1](l))]),
  ),
}));

test("a selector matches as its operators say, with && before ||", () => {
  holds(fc.property(selector, labels, ([text, says], given) => matches(text, given) === says(given)));
});

test("a label that is not known never gives a wrong answer", () => {
  holds(
    fc.property(selector, labels, key, ([text, says], given, hidden) => {
      const { [hidden]: _value, ...seen } = given;
      return [undefined, says(given)].includes(matches(text, seen, (each) => each === hidden));
    }),
  );
});

test("a selector with a dangling operator or bracket is unknown", () => {
  const extra = fc.constantFrom("&&", "(", ")", "'", "==", "!");
  holds(fc.property(selector, extra, labels, ([text], end, given) => matches(`${text} ${end}`, given) === undefined));
});

test("an empty selector matches, and a very deep one is unknown", () => {
  expect(matches(" ", {})).toBe(true);
  expect(matches(`${"!".repeat(100_000)}all()`, {})).toBeUndefined();
});
