import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { describeWith } from "../../cluster/vitest/describe-with.ts";

describeWith(["program:promtool"], "the alert rules", () => {
  test("fire when they should, and not on a healthy cluster", () => {
    const { status, stdout, stderr } = spawnSync("promtool", ["test", "rules", "test/unit/chart/alerts.yaml"]);
    expect(status, `${stdout}${stderr}`).toBe(0);
  });
});
