// What kubeadm asks of the fields that hold no range. No fault quotes a value, which may be a secret.
import { parseAddress } from "../../util/net/address.ts";
import type { Whole } from "./schema.ts";

interface FieldCheck {
  passes(config: Whole): boolean;
  /** Follows the field's name in a sentence. */
  readonly fault: string;
  readonly fix: string;
  /** Other versions of kubeadm than those tested may accept more. */
  readonly variesByVersion?: true;
  /** The first minor version of kubeadm that refuses it. */
  readonly refusedFrom?: number;
}

const MAX_DNS_NAME_LENGTH = 253;
const MAX_PORT = 65_535;
const ALGORITHMS = ["RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256", "ECDSA-P384"];

/** Every gate that some kubeadm from 1.29 to 1.34 has. */
const FEATURE_GATES = [
  "ControlPlaneKubeletLocalMode",
  "EtcdLearnerMode",
  "NodeLocalCRISocket",
  "PublicKeysECDSA",
  "RootlessControlPlane",
  "UpgradeAddonsBeforeControlPlane",
  "WaitForAllControlPlaneComponents",
];

/** The minor version of kubeadm that no longer has each. */
const REMOVED_GATES = { UpgradeAddonsBeforeControlPlane: 31, EtcdLearnerMode: 33 };

function removedGate([name, refusedFrom]: [string, number]): [string, FieldCheck] {
  const passes = ({ featureGates }: Whole): boolean => !(name in featureGates);
  const fault = `is a gate that kubeadm no longer has from 1.${refusedFrom}`;
  return [`featureGates.${name}`, { passes, fault, fix: "Remove it from featureGates.", refusedFrom }];
}

function isDnsName(name: string): boolean {
  return name.length <= MAX_DNS_NAME_LENGTH && name.split(".").every((label) => /^(?!-)[a-z\d-]+(?<!-)$/.test(label));
}

function isHost(host: string): boolean {
  return parseAddress(host) !== undefined || isDnsName(host);
}

/** `host`, `host:port` or `[host]:port`. The port may be empty. */
function isEndpoint(endpoint: string): boolean {
  const [, bracketed, plain, port] = /^(?:\[(.*)\]|([^:]*)):(\d*)$/.exec(endpoint) ?? [];
  return isHost(bracketed ?? plain ?? endpoint) && (!port || (Number(port) >= 1 && Number(port) <= MAX_PORT));
}

function isAbsoluteOrEmpty(path: string): boolean {
  return path === "" || path.startsWith("/");
}

/** A registry's host, with or without a port, or a path; then further parts of the path. */
function isRepository(repository: string): boolean {
  const [first = "", ...path] = repository.split("/");
  const isPathPart = (part: string): boolean => /^[a-z\d]+(([._]|__|-+)[a-z\d]+)*$/.test(part);
  const host = first.replace(/:\d+$/, "").toLowerCase();
  return (isDnsName(host) || /^\[[\da-f:]+\]$/.test(host) || isPathPart(first)) && path.every(isPathPart);
}

function isExternalEtcd({ endpoints, caFile, certFile, keyFile }: NonNullable<Whole["etcd"]["external"]>): boolean {
  const files = [caFile, certFile, keyFile];
  const scheme = files.some(Boolean) ? /^https:/i : /^[a-z][a-z\d+.-]*:/i;
  const isComplete = files.every(Boolean) || (!certFile && !keyFile);
  return isComplete && files.every(isAbsoluteOrEmpty) && endpoints.every((url) => scheme.test(url));
}

function certificateNames(of: (config: Whole) => readonly string[] | undefined): FieldCheck {
  const isName = (name: string): boolean => isHost(name) || (name.startsWith("*.") && isDnsName(name.slice(2)));
  return {
    passes: (config) => of(config)?.every(isName) ?? true,
    fault: "has an entry that is neither an IP address nor a DNS name",
    fix: "Write each entry as an IP address or a lower-case DNS name, with no scheme or port.",
  };
}

function namedArguments(of: (config: Whole) => Pick<Whole["scheduler"], "extraArgs"> | undefined): FieldCheck {
  return {
    passes: (config) => of(config)?.extraArgs.every(({ name }) => name) ?? true,
    fault: "has an argument with no name",
    fix: "Write each argument as `- name: NAME` with its `value: VALUE`.",
  };
}

function absolutePath(of: (config: Whole) => string | undefined): FieldCheck {
  return {
    passes: (config) => isAbsoluteOrEmpty(of(config) ?? ""),
    fault: "is not an absolute path",
    fix: "Start the path with a slash.",
  };
}

function imageRepository(of: (config: Whole) => string | undefined): FieldCheck {
  return {
    passes: (config) => isRepository(of(config) || "default"),
    fault: "is not an image repository",
    fix: "Write it as host[:port]/path, with no scheme and no slash at the end.",
  };
}

/** By the field's path. */
export const FIELD_CHECKS: Readonly<Record<string, FieldCheck>> = {
  controlPlaneEndpoint: {
    passes: ({ controlPlaneEndpoint }) => !controlPlaneEndpoint || isEndpoint(controlPlaneEndpoint),
    fault: "is not a host with an optional port",
    fix: "Write it as host or host:port, in lower case and with no scheme or path. Before a port, put an IPv6 address in brackets.",
  },
  "networking.dnsDomain": {
    passes: ({ networking }) => !networking.dnsDomain || isDnsName(networking.dnsDomain),
    fault: "is not a DNS name",
    fix: "Write it in lower case with no dot at the end, such as cluster.local.",
  },
  featureGates: {
    passes: ({ featureGates }) => Object.keys(featureGates).every((name) => FEATURE_GATES.includes(name)),
    fault: "names a gate that kubeadm does not have",
    fix: "Keep only the gates that `kubeadm init --help` lists. Those of Kubernetes go in each component's extraArgs, as feature-gates.",
    variesByVersion: true,
  },
  ...Object.fromEntries(Object.entries(REMOVED_GATES).map(removedGate)),
  encryptionAlgorithm: {
    passes: ({ encryptionAlgorithm }) => !encryptionAlgorithm || ALGORITHMS.includes(encryptionAlgorithm),
    fault: "is not an algorithm that kubeadm has",
    fix: `Use one of ${ALGORITHMS.join(", ")}.`,
    variesByVersion: true,
  },
  etcd: {
    passes: ({ etcd }) => !etcd.local || !etcd.external,
    fault: "is both local and external",
    fix: "Remove etcd.local or etcd.external.",
  },
  "etcd.external": {
    passes: ({ etcd }) => !etcd.external || isExternalEtcd(etcd.external),
    fault: "has endpoints or files that kubeadm refuses",
    fix: "Write each endpoint as a URL. With certificates, use https and give caFile, certFile and keyFile as absolute paths.",
  },
  certificatesDir: absolutePath((config) => config.certificatesDir),
  "etcd.local.dataDir": absolutePath(({ etcd }) => etcd.local?.dataDir),
  // kubeadm turns these to lower case before it checks them, but not those of etcd.
  "apiServer.certSANs": certificateNames(({ apiServer }) => apiServer.certSANs.map((name) => name.toLowerCase())),
  "etcd.local.serverCertSANs": certificateNames(({ etcd }) => etcd.local?.serverCertSANs),
  "etcd.local.peerCertSANs": certificateNames(({ etcd }) => etcd.local?.peerCertSANs),
  "apiServer.extraArgs": namedArguments(({ apiServer }) => apiServer),
  "controllerManager.extraArgs": namedArguments(({ controllerManager }) => controllerManager),
  "scheduler.extraArgs": namedArguments(({ scheduler }) => scheduler),
  "etcd.local.extraArgs": namedArguments(({ etcd }) => etcd.local),
  imageRepository: imageRepository((config) => config.imageRepository),
  "dns.imageRepository": imageRepository(({ dns }) => dns.imageRepository),
  "etcd.local.imageRepository": imageRepository(({ etcd }) => etcd.local?.imageRepository),
};

export function refusedFieldsOf(config: Whole): string[] {
  return Object.entries(FIELD_CHECKS).flatMap(([field, { passes }]) => (passes(config) ? [] : field));
}
