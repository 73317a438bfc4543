import { allOf, anyOf, type LabelTest, type Match, not } from "./match.ts";

/** Calico's selector language: https://docs.tigera.io/calico/latest/reference/resources/networkpolicy#selectors */
export type CalicoSelector = (label: LabelTest) => Match;

/** Bounds the parser's recursion. Real selectors have a few dozen. */
const MAX_TOKENS = 1000;
const TOKEN = /"[^"]*"|'[^']*'|[\w./-]+|==|!=|&&|\|\||\S/g;
const LABEL_KEY = /^[\w./-]+$/;

const COMPARISONS: readonly (readonly [string[], (value: string | undefined, operand: string) => boolean])[] = [
  [["=="], (value, operand) => value === operand],
  [["!="], (value, operand) => value !== operand],
  [["contains"], (value, operand) => value?.includes(operand) ?? false],
  [["starts", "with"], (value, operand) => value?.startsWith(operand) ?? false],
  [["ends", "with"], (value, operand) => value?.endsWith(operand) ?? false],
];

/** An empty selector matches everything. Whether one that does not parse matches is unknown. */
export function parseCalicoSelector(text = ""): CalicoSelector {
  const tokens = text.match(TOKEN) ?? [];
  if (tokens.length === 0) return () => true;
  try {
    return new Parser(tokens).whole();
  } catch (error) {
    if (error instanceof SyntaxError) return () => undefined;
    throw error;
  }
}

class Parser {
  readonly #tokens: readonly string[];
  #next = 0;

  constructor(tokens: readonly string[]) {
    this.#tokens = tokens;
  }

  whole(): CalicoSelector {
    if (this.#tokens.length > MAX_TOKENS) throw new SyntaxError("too long");
    const selector = this.#or();
    if (this.#next < this.#tokens.length) throw new SyntaxError("text after the end");
    return selector;
  }

  #or(): CalicoSelector {
    const terms = this.#separatedBy("||", () => this.#and());
    return (label) => anyOf(terms.map((term) => term(label)));
  }

  #and(): CalicoSelector {
    const terms = this.#separatedBy("&&", () => this.#term());
    return (label) => allOf(terms.map((term) => term(label)));
  }

  #term(): CalicoSelector {
    if (this.#accept("!")) {
      const negated = this.#term();
      return (label) => not(negated(label));
    }
    if (this.#accept("(")) return this.#closedBy(")", this.#or());
    if (this.#accept("all", "(", ")")) return () => true;
    // It selects what has no namespace, so never a pod.
    if (this.#accept("global", "(", ")")) return () => false;
    if (!this.#accept("has", "(")) return this.#comparison();
    const key = this.#closedBy(")", this.#take(LABEL_KEY));
    return (label) => label(key, (value) => value !== undefined);
  }

  #comparison(): CalicoSelector {
    const key = this.#take(LABEL_KEY);
    const negated = this.#accept("not", "in", "{");
    if (negated || this.#accept("in", "{")) {
      const set = this.#accept("}")
        ? []
        : this.#closedBy(
            "}",
            this.#separatedBy(",", () => this.#string()),
          );
      return (label) => label(key, (value) => (value !== undefined && set.includes(value)) !== negated);
    }
    const [, compare] = COMPARISONS.find(([words]) => this.#accept(...words)) ?? [];
    if (!compare) throw new SyntaxError("an operator is missing");
    const operand = this.#string();
    return (label) => label(key, (value) => compare(value, operand));
  }

  #string(): string {
    return this.#take(/^["'].+$/s).slice(1, -1);
  }

  #separatedBy<T>(separator: string, item: () => T): T[] {
    const items = [item()];
    while (this.#accept(separator)) items.push(item());
    return items;
  }

  #closedBy<T>(bracket: string, inner: T): T {
    if (!this.#accept(bracket)) throw new SyntaxError(`${bracket} is missing`);
    return inner;
  }

  #accept(...wanted: string[]): boolean {
    const found = wanted.every((token, index) => this.#tokens[this.#next + index] === token);
    if (found) this.#next += wanted.length;
    return found;
  }

  #take(pattern: RegExp): string {
    const token = this.#tokens[this.#next++] ?? "";
    if (!pattern.test(token)) throw new SyntaxError("unexpected text");
    return token;
  }
}
