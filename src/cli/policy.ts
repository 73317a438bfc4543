import { judgeApply } from "../engine/apply.ts";
import { type LoadedCase, readCases } from "../files/case-files.ts";
import { type PolicyChain, readPolicyChain } from "../files/policy-chain.ts";
import { loadPolicy } from "../files/policy-file.ts";
import { mismatchOf } from "../policy/cases.ts";
import type { Finding } from "../policy/decide.ts";
import { lint } from "../policy/lint.ts";
import { type CaseResult, renderResults } from "../report/case-results.ts";
import type { TEST_FORMATS } from "../report/report.ts";
import { InputError } from "../util/input-error.ts";
import { listed } from "../util/text/phrases.ts";
import type { CommonOptions, ReportOptions } from "./options.ts";
import { outputStyleOf, printReport } from "./output.ts";

export async function lintPolicies(files: readonly string[], options: CommonOptions & ReportOptions): Promise<number> {
  const names = new Set(options.policy === undefined ? files : [...files, options.policy]);
  if (names.size === 0) throw new InputError("name the policy file to lint");
  // Several files may extend the same base; report its findings once.
  const findings = new Map<string, Finding>();
  for (const name of names) {
    for (const finding of findingsOf(await readPolicyChain(name))) findings.set(JSON.stringify(finding), finding);
  }
  return printReport({ findings: [...findings.values()], unknown: [], checked: names.size }, options);
}

function findingsOf({ policy, layers }: PolicyChain): Finding[] {
  return layers.flatMap(({ file, written, locate }) =>
    lint(written, policy, Date.now()).map(({ path, ...note }) => ({
      ...note,
      action: "warn",
      proof: "proven",
      object: { kind: "GuardPolicy", name: file },
      evidence: [],
      location: locate(path),
    })),
  );
}

interface TestOptions extends CommonOptions {
  readonly output: (typeof TEST_FORMATS)[number];
}

export async function testPolicy(paths: readonly string[], options: TestOptions): Promise<number> {
  const override = options.policy === undefined ? undefined : (await loadPolicy(options.policy)).policy;
  const results: CaseResult[] = [];
  for await (const each of readCases(paths, override)) results.push(runCase(each));
  if (results.length === 0) throw new InputError(`no GuardPolicyTest file was found in ${listed(paths)}`);
  process.stdout.write(renderResults(options.output, results, outputStyleOf()));
  return results.some(({ failure }) => failure) ? 1 : 0;
}

function runCase({ name, location, policy, manifests, state, at, expect }: LoadedCase): CaseResult {
  const report = judgeApply(manifests, state, policy, at ?? Date.now());
  // Such a case would pass under any policy.
  if (report.checked === 0) throw new InputError(`the input of "${name}" holds nothing that a rule judges`, location);
  const [crash] = report.crashes;
  const failure = crash ? `the rule ${crash.rule} crashed` : mismatchOf(expect, report.findings);
  return { name, location, failure, report };
}
