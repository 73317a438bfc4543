// A stand-in for cert-manager, which acts on the chart's real objects as its documentation describes: a SelfSigned or
// CA Issuer fills a Certificate's Secret, and `inject-ca-from` copies that Secret's ca.crt into `caBundle`.
import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import type { Cluster } from "../cluster/index.ts";
import { definitionOf } from "../manifests.ts";
import { ADMISSION, IN_NAMESPACE, NAMESPACE } from "./release.ts";

const RESOURCES = `/apis/cert-manager.io/v1/namespaces/${NAMESPACE}`;

/** The real CRDs if CERT_MANAGER_MANIFEST names a release's manifest, else ones that accept anything. */
export async function installDefinitions(cluster: Cluster): Promise<void> {
  const manifest = process.env.CERT_MANAGER_MANIFEST;
  const documents = manifest
    ? parseAllDocuments(readFileSync(manifest, "utf8")).map((document) => document.toJS())
    : ["Issuer", "Certificate"].map((kind) => definitionOf("cert-manager.io", kind, { scope: "Namespaced" }));
  await cluster.apply(
    documents.filter((each) => each?.kind === "CustomResourceDefinition"),
    ["--server-side"],
  );
  await cluster.kubectl(["wait", "--for=condition=Established", "customresourcedefinitions", "--all"]);
}

/** Issues a Certificate with a new key, and gives its serial number. */
export async function issueCertificate(cluster: Cluster, name: string): Promise<string> {
  const { spec } = (await cluster.api("GET", `${RESOURCES}/certificates/${name}`)).body;
  const issuer = (await cluster.api("GET", `${RESOURCES}/issuers/${spec.issuerRef.name}`)).body.spec;
  const stem = spec.secretName;
  const signer = issuer.selfSigned ? stem : issuer.ca.secretName;
  const names = [...(spec.dnsNames ?? []).map((n) => `DNS:${n}`), ...(spec.ipAddresses ?? []).map((n) => `IP:${n}`)];
  const request = [
    `req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-${spec.privateKey.size} -keyout ${stem}.key -out ${stem}.crt`,
    `-subj /CN=${spec.commonName ?? name} -days ${Number.parseInt(spec.duration, 10) / 24}`,
    `-addext basicConstraints=critical,CA:${spec.isCA ? "TRUE" : "FALSE"}`,
    ...(names.length > 0 ? [`-addext subjectAltName=${names}`] : []),
    ...(issuer.selfSigned ? [] : [`-CA ${signer}.crt -CAkey ${signer}.key`]),
  ];
  const cwd = join(cluster.dir, "issued");
  mkdirSync(cwd, { recursive: true });
  execFileSync("openssl", request.join(" ").split(" "), { cwd, stdio: "pipe" });
  const read = (file: string) => readFileSync(join(cwd, file), "base64");
  const data = { "tls.crt": read(`${stem}.crt`), "tls.key": read(`${stem}.key`), "ca.crt": read(`${signer}.crt`) };
  await cluster.api("PATCH", `${IN_NAMESPACE}/secrets/${stem}`, { data });
  return new X509Certificate(readFileSync(join(cwd, `${stem}.crt`))).serialNumber;
}

/** Fills in the `caBundle` of every webhook configuration that asks for it. */
export async function injectCa(cluster: Cluster): Promise<void> {
  for (const phase of ["validating", "mutating"]) {
    const collection = `${ADMISSION}/${phase}webhookconfigurations`;
    for (const { metadata, webhooks } of (await cluster.api("GET", collection)).body.items) {
      const [namespace, name] = metadata.annotations?.["cert-manager.io/inject-ca-from"]?.split("/") ?? [];
      if (!name) continue;
      const certificate = `/apis/cert-manager.io/v1/namespaces/${namespace}/certificates/${name}`;
      const { spec } = (await cluster.api("GET", certificate)).body;
      const { data } = (await cluster.api("GET", `/api/v1/namespaces/${namespace}/secrets/${spec.secretName}`)).body;
      for (const hook of webhooks) hook.clientConfig.caBundle = data["ca.crt"];
      await cluster.api("PATCH", `${collection}/${metadata.name}`, { webhooks });
    }
  }
}
