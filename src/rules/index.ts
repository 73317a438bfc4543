import { kubeadmConfigDrift } from "./kubeadm-config-drift.ts";
import { kubeadmConfigInvalid } from "./kubeadm-config-invalid.ts";
import { podRangeMismatch } from "./pod-range-mismatch.ts";
import { rangeOverlap } from "./range-overlap.ts";
import type { Rule } from "./rule.ts";
import { serviceIpUnrouted } from "./service-ip-unrouted.ts";
import { serviceRangeStrands } from "./service-range-strands.ts";
import { serviceRangeUnrouted } from "./service-range-unrouted.ts";

/** Every rule, root causes first: reports keep this order. */
export const RULES: readonly Rule[] = [
  kubeadmConfigInvalid,
  serviceRangeUnrouted,
  serviceRangeStrands,
  kubeadmConfigDrift,
  podRangeMismatch,
  rangeOverlap,
  serviceIpUnrouted,
];
