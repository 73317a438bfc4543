import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { afterEach, beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { watchCertificateFiles } from "../../../../src/admission/certificates/files.ts";
import { issue } from "../../../../src/admission/certificates/issue.ts";
import type { KeyPair } from "../../../../src/admission/certificates/key-pair.ts";
import { eventually } from "../../../cluster/eventually.ts";
import { describeWith } from "../../../cluster/vitest/describe-with.ts";

const NEVER = 3_600_000;
let first: KeyPair;
let second: KeyPair;
let dir: string;
beforeAll(async () => {
  [first, second] = await Promise.all([1, 2].map((days) => issue({ names: ["a"], lifetime: days * 86_400_000 }, 0)));
});
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), "tls-"));
});
afterEach(() => rmSync(dir, { recursive: true }));

function write(pair, folder = dir) {
  mkdirSync(folder, { recursive: true });
  for (const [name, text] of Object.entries(pair)) writeFileSync(join(folder, name), text);
}

function follow(pollInterval = NEVER, folder = dir) {
  const logged = [];
  const log = pino({}, { write: (line) => logged.push(JSON.parse(line)) });
  const certificates = watchCertificateFiles(
    { cert: join(folder, "cert"), key: join(folder, "key"), pollInterval },
    log,
  );
  onTestFinished(() => certificates.stop());
  const changes = [];
  certificates.onChange((pair) => changes.push(pair));
  return { certificates, changes, logged };
}

/** As the kubelet does it: the files are links into `data`, itself a link that is swapped. */
function publish(pair, version: string) {
  write(pair, join(dir, version));
  symlinkSync(version, join(dir, "new"));
  renameSync(join(dir, "new"), join(dir, "data"));
}

test.each([
  ["by its event", ".", "data", NEVER],
  ["by polling, where no event comes", "mount", "../data", 50],
])("sees a swapped link %s", async (_, name, target, pollInterval) => {
  publish(first, "v1");
  const folder = join(dir, name);
  mkdirSync(folder, { recursive: true });
  for (const file of ["cert", "key"]) symlinkSync(`${target}/${file}`, join(folder, file));
  const { certificates, changes } = follow(pollInterval, folder);
  // The look that follows the start must not be the one that finds the change.
  await new Promise((resolve) => setTimeout(resolve, 300));
  publish(second, "v2");
  await eventually(() => expect(changes).toEqual([second]));
  expect(certificates.expiry()).toBe(2 * 86_400_000);
});

test("keeps the last good pair until both files are whole and match", async () => {
  write(first);
  const { certificates, changes, logged } = follow();
  write({ cert: second.cert.slice(0, 400) });
  await eventually(() => expect(logged.at(-1).error).toBe(`${dir}/cert: is not a certificate in PEM`));
  write({ cert: second.cert });
  await eventually(() => expect(logged.at(-1).error).toBe(`${dir}/key: is not the certificate's key`));
  expect(certificates.current()).toEqual(first);
  write({ key: second.key });
  await eventually(() => expect(changes).toEqual([second]));
});

test.each([
  ["no key", () => ({ cert: first.cert }), "key: cannot be read (ENOENT)"],
  ["the files swapped", () => ({ cert: first.key, key: first.cert }), "cert: is not a certificate in PEM"],
  ["an empty key", () => ({ ...first, key: "" }), "key: is not an unencrypted private key in PEM"],
  [
    "a chain cut short",
    () => ({ ...first, cert: first.cert + second.cert.slice(0, 400) }),
    "cert: has a broken chain, or a key too weak for TLS",
  ],
])("does not start with %s", (_, pair, message) => {
  write(pair());
  expect(() => follow()).toThrow(`${dir}/${message}`);
});

describeWith(["program:openssl"], "an ECDSA pair", () => {
  test("replaces an RSA one", async () => {
    write(first);
    const { certificates } = follow();
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -keyout key -out cert";
    execFileSync("openssl", request.split(" "), { cwd: dir, stdio: "pipe" });
    await eventually(() => expect(certificates.current().key).toBe(readFileSync(join(dir, "key"), "utf8")));
  });
});
