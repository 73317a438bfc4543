import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { describeWith } from "../../cluster/vitest/describe-with.ts";

describeWith(["program:promtool"], "the alert rules", () => {
  test("fire when they should, and not on a healthy cluster", () => {
    const { status, stdout, stderr } = spawnSync("promtool", ["test", "rules", "test/unit/chart/alerts.yaml"]);
    expect(status, `${stdout}${stderr}`).toBe(0);
  });
});

test("each alert has its own section of the runbook", () => {
  const { rules } = parse(readFileSync("helm/kube-reachguard/files/alerts.yaml", "utf8")).groups[0];
  const sections = readFileSync("docs/alerts.md", "utf8").match(/(?<=^## )Reachguard\w+$/gm);
  expect(rules.map(({ alert }) => alert).sort()).toEqual(sections.sort());
  // The file is also loaded without the chart, and only the chart's values can say where the runbook is.
  expect(rules.filter(({ annotations }) => "runbook_url" in annotations)).toEqual([]);
});
