import { readFileSync } from "node:fs";
import { Ajv } from "ajv";
import { expect, test } from "vitest";
import { generatedFiles } from "../../../scripts/generated-files.ts";

const files = Object.entries(generatedFiles());

test.each(files)("%s is what `npm run generate` writes", (path, text) => {
  expect(readFileSync(path, "utf8")).toBe(text);
});

test.each(files.filter(([path]) => path.endsWith(".schema.json")))("%s is a valid JSON Schema", (_path, text) => {
  expect(new Ajv().validateSchema(JSON.parse(text))).toBe(true);
});
