import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { readBackup } from "../../../src/repair/backup.ts";

test("a backup of release 0.2.0 opens whole", async () => {
  const file = "test/fixtures/formats/backup-v1alpha1.json";
  const { apiVersion, kind, ...stored } = JSON.parse(readFileSync(file, "utf8"));
  expect(await readBackup(file, stored.cluster)).toEqual(stored);
});
