// The commands in the README and the docs. One in an `sh` block that needs no cluster is run. It must exit 0, or N where
// it ends in `# exits N`, and a `text` block right after it is an excerpt of its output. The others must name real flags.
import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { expect, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { loadState } from "../../../src/cli/load-state.ts";
import { services } from "../../../src/kube/services.ts";
import { BASELINE } from "../../../src/policy/bundles.ts";
import { planRepair } from "../../../src/repair/plan-repair.ts";
import { renderPlan } from "../../../src/repair/plan-text.ts";
import { reachguard } from "../cli/reachguard.ts";
import { CODE_BLOCK, PAGES } from "./pages.ts";

const pages = PAGES.map((page) => ({ page, text: readFileSync(page, "utf8") }));

const blocks = pages.flatMap(({ page, text }) =>
  [...text.matchAll(/^ *```sh\n(.*?)^ *```\n(?:\n```text\n(.*?)^```)?/gms)].map(([, script, excerpt = ""]) => ({
    page,
    lines: script.replaceAll("\\\n", " ").trim().split(/\n */),
    excerpt,
  })),
);

const INVOCATION = /(?:^|\| |&& )(?:(?:npx |kubectl )?reachguard|node dist\/main\.js) ((?:'[^']*'|[^#|>&'])+)/;

function argsOf(line: string) {
  const words = INVOCATION.exec(line)?.[1].match(/'[^']*'|\S+/g);
  return words?.map((word) => word.replaceAll("'", ""));
}

const commands = blocks.flatMap(({ page, lines, excerpt }) =>
  lines.flatMap((line, index) => {
    const args = argsOf(line);
    return args ? { page, line, args, excerpt: index === lines.length - 1 ? excerpt : "" } : [];
  }),
);

const commandsInProse = pages.flatMap(({ page, text }) =>
  [...text.replace(CODE_BLOCK, "").matchAll(/`(reachguard [^`]+)`/g)].map(([, line]) => ({
    page,
    line,
    args: argsOf(line),
  })),
);

function isRunnable({ args, line }: { args: string[]; line: string }): boolean {
  if (args[0] === "why") return /denied the request|# exits/.test(line);
  const paths = args.filter((word) => /[./]|^-$/.test(word));
  const local = paths.every((path) => path.startsWith("examples/")) && !/--live|\|/.test(line);
  const offline = args.some((word) => word.startsWith("examples")) || args[0] === "explain";
  return local && offline && args[0] !== "serve";
}

const squeezed = (text: string) => text.replace(/\s+/g, " ").trim();

/** Each line of the excerpt must stand in the output, in order. `...` is what was left out. */
function expectExcerpt(output: string, excerpt: string) {
  let rest = squeezed(output);
  for (const shown of excerpt.split(/\n|\.\.\./).map(squeezed)) {
    expect(rest).toContain(shown);
    rest = rest.slice(rest.indexOf(shown) + shown.length);
  }
}

test("each command that can run offline is shown with its output somewhere", () => {
  const shown = commands.filter((command) => isRunnable(command) && command.excerpt).map(({ args }) => args[0]);
  expect(new Set(shown)).toEqual(new Set(["check", "doctor", "explain", "policy", "why"]));
});

test.each(commands.filter(isRunnable))("$page: $line", ({ line, args, excerpt }) => {
  const { status, stdout, stderr } = reachguard(args);
  expect({ status, stderr }).toEqual({ status: Number(/# exits (\d)/.exec(line)?.[1] ?? 0), stderr: "" });
  expectExcerpt(stdout, excerpt);
});

// `fix` needs a cluster, so this checks only the plan's wording. test/e2e/fix.test.ts runs the command.
test("the plan that is shown for `fix` is the one for examples/outage.yaml", async () => {
  const { cluster } = await loadState("examples/outage.yaml");
  const api = {
    now: Date.now,
    call: async (_method, path) => (path.endsWith("/services/virt-api") ? cluster.list(services)[0] : { items: [] }),
  };
  const plan = await planRepair({ api, cluster, policy: BASELINE, ignore: [] });
  const shown = commands.filter(({ line, excerpt }) => line === "reachguard fix" && excerpt);
  expect(shown.map(({ page }) => page)).toEqual(["README.md", "docs/repair.md"]);
  for (const { excerpt } of shown) expectExcerpt(renderPlan(plan, { colour: false, width: Infinity }), excerpt);
});

const helpTexts = new Map<string, string>();

function helpFor(command: string[]) {
  const key = command.join(" ");
  if (!helpTexts.has(key)) helpTexts.set(key, reachguard([...command, "--help"]).stdout);
  return helpTexts.get(key);
}

test.each([...commands.filter((command) => !isRunnable(command)), ...commandsInProse])(
  "$page: $line names real flags",
  ({ args }) => {
    const command = args
      .slice(0, ["policy", "what-if"].includes(args[0]) ? 2 : 1)
      .filter((word) => !word.startsWith("-"));
    const help = helpFor(command);
    expect(help).toContain(`Usage: ${["reachguard", ...command].join(" ")} `);
    const flags = args.flatMap((word) => /^--?[a-z][\w-]*/.exec(word) ?? []);
    expect(flags.filter((flag) => !new RegExp(`^  (-\\w, )?${flag}[ ,]`, "m").test(help))).toEqual([]);
  },
);

test("every chart value that is set exists", () => {
  const values = load(readFileSync("helm/kube-reachguard/values.yaml", "utf8"));
  // The chart leaves `policy` empty, and takes a policy's fields there.
  const known = { ...values, policy: load(readFileSync("helm/kube-reachguard/bundles/baseline-1.yaml", "utf8")) };
  const paths = pages.flatMap(({ text }) => text.match(/(?<=--set(?:-file)? )[\w.]+(?==)/g) ?? []);
  expect(paths).toContain("policy.mode");
  expect(paths.filter((path) => path.split(".").reduce((value, key) => value?.[key], known) === undefined)).toEqual([]);
});

test("every npm script that is named exists", () => {
  const named = blocks.flatMap(({ lines }) => [...lines.join("\n").matchAll(/npm run (?:-\S+ )*([\w:-]+)/g)]);
  expect(named.map(([, script]) => script).filter((script) => !(script in manifest.scripts))).toEqual([]);
});
