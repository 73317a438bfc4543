import { type Budget, MAX_DEPTH, OVERHEAD_VALUES, ParseError, TOO_DEEP, TOO_MANY_VALUES } from "./limits.ts";

const NEXT_VALUE = /[\s\ufeff]*(?=[{[]|$)/y;

const STRAY_TEXT = "this line is not JSON, as the text before it is; remove it, or move it to a file of its own";
export const CUT_OFF = "the JSON object that starts here never ends; the file may be cut off";

/**
 * The start and end of each value in a stream of JSON objects or lists, or `undefined` if the text is not one.
 * It only matches brackets, so that the limits are enforced before `JSON.parse` builds anything.
 */
export function jsonSpans(text: string, budget: Budget): [number, number][] | undefined {
  const spans: [number, number][] = [];
  for (let end = 0; ; ) {
    NEXT_VALUE.lastIndex = end;
    if (!NEXT_VALUE.test(text)) return notJson(text, spans.length, STRAY_TEXT, end + text.slice(end).search(/\S/));
    const start = NEXT_VALUE.lastIndex;
    if (start === text.length) return spans;
    end = endOfValue(text, start, budget);
    if (end < 0) return notJson(text, spans.length + 1, CUT_OFF, start);
    spans.push([start, end]);
    budget.values -= OVERHEAD_VALUES;
  }
}

/** One JSON value may be the start of a YAML file. Two are not, and the YAML parser would blame the second. */
function notJson(text: string, valuesBegun: number, problem: string, offset: number): undefined {
  if (valuesBegun > 1 && /^\s*\{\s*"/.test(text)) throw new ParseError(problem, offset);
  return undefined;
}

function endOfValue(text: string, start: number, budget: Budget): number {
  const delimiters = /["{}[\],:]/g;
  delimiters.lastIndex = start;
  for (let depth = 0; delimiters.test(text); ) {
    const at = delimiters.lastIndex - 1;
    const delimiter = text.charAt(at);
    if (delimiter === '"') delimiters.lastIndex = endOfString(text, at);
    else if (delimiter === "}" || delimiter === "]") depth--;
    else budget.values--;
    if (delimiter === "{" || delimiter === "[") depth++;
    if (depth === 0) return at + 1;
    checkLimits(depth, budget, at);
  }
  return -1;
}

function checkLimits(depth: number, budget: Budget, at: number): void {
  if (depth > MAX_DEPTH) throw new ParseError(TOO_DEEP, at);
  if (budget.values < 0) throw new ParseError(TOO_MANY_VALUES, at);
}

function endOfString(text: string, quote: number): number {
  for (let at = quote + 1; at < text.length; at++) {
    if (text[at] === '"') return at + 1;
    if (text[at] === "\\") at++;
  }
  return text.length;
}
