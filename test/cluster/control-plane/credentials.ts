import { generateKeyPair, randomBytes } from "node:crypto";
import { mkdir, writeFile } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import { promisify } from "node:util";
import { Address4, Address6 } from "ip-address";
import forge from "node-forge";
import { HOSTS } from "../network/hosts.ts";

export interface Credentials {
  /** The cluster's certificate authority, in PEM. */
  ca: string;
  adminToken: string;
  files: Record<"ca" | "servingCert" | "servingKey" | "serviceAccountKey" | "tokens", string>;
}

const CA_NAME = [{ name: "commonName", value: "kubernetes" }];
const DAY = 86_400_000;
const SERVICE_NAMES = ["", ".default", ".default.svc", ".default.svc.cluster.local"].map((end) => `kubernetes${end}`);

/** Makes a CA, a serving certificate with the names that kubeadm would give it, and an administrator's token. */
export async function writeCredentials(dir: string, serviceCIDR: string): Promise<Credentials> {
  const [caKey, servingKey, serviceAccountKey] = await Promise.all([newKey(), newKey(), newKey()]);
  const addresses = [HOSTS.cp.address, HOSTS.cp2.address, "127.0.0.1", ...serviceCIDR.split(",").map(firstAddress)];
  const altNames = [...SERVICE_NAMES, "cp", "cp2", "localhost", ...addresses].map((name) =>
    isIP(name) ? { type: 7, ip: name } : { type: 2, value: name },
  );
  const ca = certify({ name: "kubernetes", key: caKey }, caKey, [
    { name: "basicConstraints", cA: true, critical: true },
    { name: "keyUsage", keyCertSign: true, critical: true },
  ]);
  const servingCert = certify({ name: "kube-apiserver", key: servingKey }, caKey, [
    { name: "extKeyUsage", serverAuth: true },
    { name: "subjectAltName", altNames },
  ]);
  const adminToken = randomBytes(24).toString("hex");

  await mkdir(join(dir, "pki"));
  const write = async (name: string, content: string) => {
    await writeFile(join(dir, "pki", name), content, { mode: 0o600 });
    return join(dir, "pki", name);
  };
  const files = {
    ca: await write("ca.crt", ca),
    servingCert: await write("apiserver.crt", servingCert),
    servingKey: await write("apiserver.key", servingKey),
    serviceAccountKey: await write("sa.key", serviceAccountKey),
    tokens: await write("tokens.csv", `${adminToken},admin,admin,system:masters\n`),
  };
  return { ca, adminToken, files };
}

function firstAddress(range: string): string {
  const family = range.includes(":") ? Address6 : Address4;
  return family.fromBigInt(new family(range).startAddress().bigInt() + 1n).correctForm();
}

async function newKey(): Promise<string> {
  const { privateKey } = await promisify(generateKeyPair)("rsa", { modulusLength: 2048 });
  return privateKey.export({ type: "pkcs1", format: "pem" }).toString();
}

function certify(subject: { name: string; key: string }, caKey: string, extensions: object[]): string {
  const { n, e } = forge.pki.privateKeyFromPem(subject.key);
  const certificate = forge.pki.createCertificate();
  certificate.publicKey = forge.pki.setRsaPublicKey(n, e);
  certificate.serialNumber = `01${randomBytes(8).toString("hex")}`;
  certificate.validity.notBefore = new Date(Date.now() - DAY);
  certificate.validity.notAfter = new Date(Date.now() + 365 * DAY);
  certificate.setSubject([{ name: "commonName", value: subject.name }]);
  certificate.setIssuer(CA_NAME);
  certificate.setExtensions(extensions);
  certificate.sign(forge.pki.privateKeyFromPem(caKey), forge.md.sha256.create());
  return forge.pki.certificateToPem(certificate);
}
