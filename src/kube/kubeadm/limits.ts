import { BITS } from "../../util/net/address.ts";
import { type Cidr, formatCidr, isOnePerFamily, parseCidrs, quotedRange } from "../../util/net/cidr.ts";
import type { ClusterConfiguration } from "./cluster-configuration.ts";
import { FIELD_CHECKS } from "./field-checks.ts";

/** A value that kubeadm refuses, or that it would hand to an apiserver which then does not start. */
export interface Violation {
  readonly field: readonly string[];
  /** Follows the field's name in a sentence: "10.0.0.0/30 is too small". */
  readonly fault: string;
  readonly fix: string;
  /** The cluster's version of kubeadm may not have this limit. */
  readonly unverified?: boolean;
}
type Fault = Omit<Violation, "field">;

/** kubeadm wants 10 Service addresses and 14 pod addresses, and the smallest block with either has 16. */
const MIN_HOST_BITS = 4;
const MAX_SERVICE_HOST_BITS = 20;
const MAX_NODE_BITS = 16;
const DEFAULT_NODE_MASK = { IPv4: 24, IPv6: 64 };
/** The minor versions of kubeadm that these limits are tested against. */
const OLDEST_TESTED_MINOR = 29;
const NEWEST_TESTED_MINOR = 34;

/** The first minor version of kubeadm that no longer loads each API version. */
const RETIRED_IN = new Map(
  Object.entries({ v1alpha1: 12, v1alpha2: 13, v1alpha3: 15, v1beta1: 22, v1beta2: 27, v1beta3: 37 }),
);
const FIRST_MINOR_WITH_V1BETA4 = 31;

/** 34 of "v1.34.3". */
export function minorOf(version: string | undefined): number | undefined {
  return Number(/1\.(\d+)/.exec(version ?? "")?.[1]) || undefined;
}

/** `nodesMinor` is the newest version among the nodes. kubeadm is no older than that, or than the version that it installs. */
export function violationsOf(config: ClusterConfiguration, nodesMinor = 0): Violation[] {
  const minor = Math.max(minorOf(config.kubernetesVersion) ?? 0, nodesMinor) || undefined;
  const version = apiVersionFault(config.apiVersion.replace(/.*\//, ""), minor);
  return [
    ...(version ? [{ field: ["apiVersion"], ...version }] : []),
    ...(config.unfamiliar ? [] : [...rangeViolations(config), ...fieldViolations(config, minor)]),
  ];
}

function apiVersionFault(version: string, minor: number | undefined): Fault | undefined {
  if (version === "v1beta4" && minor && minor < FIRST_MINOR_WITH_V1BETA4) {
    return {
      fault: `v1beta4 is not loaded by kubeadm before 1.${FIRST_MINOR_WITH_V1BETA4}`,
      fix: "Write it as kubeadm.k8s.io/v1beta3, in which extraArgs is a mapping.",
      // kubeadm can also install the version before its own.
      unverified: minor === FIRST_MINOR_WITH_V1BETA4 - 1,
    };
  }
  const retired = RETIRED_IN.get(version);
  if (!retired || (minor ?? NEWEST_TESTED_MINOR) < retired) return undefined;
  return {
    fault: `${version} is no longer loaded by kubeadm 1.${retired} and later`,
    fix: "Convert it with `kubeadm config migrate`, using a kubeadm that still loads it.",
    unverified: !minor,
  };
}

function fieldViolations({ refusedFields }: ClusterConfiguration, minor: number | undefined): Violation[] {
  const isTested = minor !== undefined && minor >= OLDEST_TESTED_MINOR && minor <= NEWEST_TESTED_MINOR;
  return Object.entries(FIELD_CHECKS)
    .filter(([field, { refusedFrom = 0 }]) => refusedFields.includes(field) && (minor ?? 0) >= refusedFrom)
    .map(([field, { fault, fix, variesByVersion = false }]) => ({
      field: field.split("."),
      fault,
      fix,
      unverified: variesByVersion && !isTested,
    }));
}

function rangeViolations(config: ClusterConfiguration): Violation[] {
  const { serviceSubnet, podSubnet } = config.networking;
  const flag = "service-cluster-ip-range";
  return [
    ...violations(
      ["networking", "serviceSubnet"],
      serviceSubnet,
      (block) => tooSmall(block) ?? tooLarge(block, config),
    ),
    ...violations(
      ["networking", "podSubnet"],
      podSubnet,
      (block) => tooSmall(block) ?? notDivisibleAmongNodes(block, config),
    ),
    ...violations(["apiServer", "extraArgs", flag], config.apiServer.extraArgs[flag] ?? "", () => undefined),
  ];
}

function violations(field: string[], written: string, limit: (block: Cidr) => Fault | undefined): Violation[] {
  if (!written) return [];
  const blocks = parseCidrs(written.split(","));
  if (blocks && isOnePerFamily(blocks))
    return blocks.flatMap((block) => limit(block) ?? []).map((fault) => ({ field, ...fault }));
  const fault = blocks ? "has two ranges of one family" : "is not a range";
  const fix = "Write one range as address/prefix, or an IPv4 and an IPv6 range with a comma and no space between them.";
  return [{ field, fault: `${quotedRange(written)} ${fault}`.trim(), fix }];
}

function tooSmall(block: Cidr): Fault | undefined {
  const longest = BITS[block.family] - MIN_HOST_BITS;
  if (block.prefix <= longest) return undefined;
  return { fault: `${formatCidr(block)} is too small`, fix: `Use a /${longest} or a larger range.` };
}

function tooLarge(block: Cidr, { kubernetesVersion }: ClusterConfiguration): Fault | undefined {
  const shortest = BITS[block.family] - MAX_SERVICE_HOST_BITS;
  if (block.prefix >= shortest) return undefined;
  const unverified = (minorOf(kubernetesVersion) ?? 0) > NEWEST_TESTED_MINOR;
  return { fault: `${formatCidr(block)} is too large`, fix: `Use a /${shortest} or a smaller range.`, unverified };
}

function notDivisibleAmongNodes(
  block: Cidr,
  { controllerManager: { extraArgs } }: ClusterConfiguration,
): Fault | undefined {
  if (extraArgs["allocate-node-cidrs"] === "false") return undefined;
  const argument = `node-cidr-mask-size-${block.family.toLowerCase()}`;
  const written = extraArgs[argument] || String(DEFAULT_NODE_MASK[block.family]);
  if (!/^[+-]?\d+$/.test(written)) {
    return {
      fault: `cannot be divided, since ${argument} is not a number`,
      fix: `Set ${argument} to a prefix length.`,
    };
  }
  const mask = Number(written);
  if (block.prefix <= mask && mask - block.prefix <= MAX_NODE_BITS) return undefined;
  const size = block.prefix > mask ? "is smaller than one node's block" : "holds more than 65,536 node blocks";
  return {
    fault: `${formatCidr(block)} ${size} of /${mask}`,
    fix: `Use a prefix from /${Math.max(0, mask - MAX_NODE_BITS)} to /${mask}, or set ${argument} in controllerManager.extraArgs.`,
  };
}
