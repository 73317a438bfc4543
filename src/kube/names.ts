/** The names of the guard's own objects. They are fixed: a cluster has one guard, and the chart's RBAC rules name them. */
export const GROUP = "reachguard.dev";
export const API_VERSION = `${GROUP}/v1alpha1`;

/** The Lease of the election, and the ValidatingWebhookConfiguration through which the apiserver calls the guard. */
export const GUARD = "kube-reachguard";

/** The MutatingWebhookConfiguration that picks addresses. Those run in name order, and it must see what the others set. */
export const ALLOCATION = `zzzz-${GUARD}`;

/** A MutatingWebhookConfiguration. Those run in name order, and this one must run before another can reject the request. */
export const CANARY = "0-reachguard-canary";

/** A Service and a ValidatingWebhookConfiguration that exist only in dry runs. */
export const SELF_TEST = "kube-reachguard-self-test";

/** The last segment of the path on which the apiserver calls the guard's Service. It is a secret. */
export const PATH_TOKEN = /\/token-[0-9a-f]{32}/;

export const PAUSED = `${GROUP}/paused`;
