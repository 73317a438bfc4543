import { parseAddress } from "../util/net/address.ts";
import { CAUSE_NAMES, type Cause } from "./causes.ts";

/** What a pasted error holds beside its symptom. Each field is a number, an address or a DNS name, so it is safe to print. */
export interface Clues {
  /** The Service in the URL that was called. */
  readonly service?: { readonly namespace: string; readonly name: string } | undefined;
  /** The URL's host and port. Its path may hold a token, and is not kept. */
  readonly host?: string | undefined;
  readonly port?: number | undefined;
  readonly timeoutSeconds?: number | undefined;
  /** Where the connection went. `isPod` is set only where the text shows that this is no ClusterIP. */
  readonly target?: { readonly address: string; readonly port: number; readonly isPod: boolean } | undefined;
  /** Whether the call went through an HTTP CONNECT or SSH tunnel. */
  readonly tunnelled?: boolean;
  /** The names that the served certificate is valid for. */
  readonly certificateNames?: readonly string[] | undefined;
  /** The apiserver's clock, and the end or start of the certificate's validity that it is beyond. In milliseconds. */
  readonly validity?: { readonly clock: number; readonly limit: number } | undefined;
  /** A detail that changes the advice. */
  readonly detail?: keyof typeof DETAILS | undefined;
  /** In the guard's own denial. The rule's id is any lower-case word, until it is looked up. */
  readonly rule?: string | undefined;
  readonly cause?: Cause | undefined;
}

// The patterns match squeezed text, so they have no spaces.

const DETAILS = {
  "common-name-only": /^x509:certificaterelieson/,
  "no-ip-names": /^x509:cannotvalidatecertificatefor/,
  "no-names": /^x509:certificateisnotvalidforanynames/,
  "ca-replaced": /^x509:certificatesignedbyunknownauthority\(possiblybecauseof/,
  "bad-ca-bundle": /^unabletoloadrootcertificates/,
  "not-connected": /^net\/http:requestcanceledwhilewaitingforconnection/,
  "no-route": /^dialtcp[^/]{1,50}?connect:(?:networkisunreachable|noroutetohost)/,
  "not-permitted": /^dialtcp[^/]{1,50}?connect:(?:operationnotpermitted|permissiondenied)/,
  unauthorized: /^badstatusfrom.{1,300}?:40[13]/,
};

const IP = "\\d{1,3}(?:\\.\\d{1,3}){3}|\\[[\\da-f:]{2,39}\\]";
const URL_START = new RegExp(`https://(${IP}|[a-z\\d][a-z\\d.-]{0,252})(?::(\\d{1,5}))?(?=[/?"]|:(?!\\d)(?![^/"]*@))`);
const TARGET = new RegExp(`^(?:dialtcp|proxyerrorfrom.{1,200}?whiledialing|readtcp.{1,50}?-)(${IP}):(\\d{1,5})`);
const TIME = "\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(?:Z|[+-]\\d\\d:\\d\\d)";
const VALIDITY = new RegExp(
  `^x509:certificatehasexpiredorisnotyetvalid:currenttime(${TIME})is(?:after|before)(${TIME})`,
);
const CERTIFICATE_NAMES = /^x509:certificateisvalidfor([\w*.,-]{1,1000}?),not/;

/** `preamble` is what comes before the error's own words, with the URL. Both are squeezed. */
export function cluesIn(preamble: string, error: string): Clues {
  const words = error.replace(/^tls:failedtoverifycertificate:|^couldnotgetRESTclient:/, "");
  const [, host, port] = URL_START.exec(preamble) ?? [];
  const [, name, namespace] = /^([a-z\d][a-z\d-]*)\.([a-z\d][a-z\d-]*)\.svc$/.exec(host ?? "") ?? [];
  const [, clock = "", limit = ""] = VALIDITY.exec(words) ?? [];
  const validity = { clock: Date.parse(clock), limit: Date.parse(limit) };
  const called = {
    service: name && namespace ? { namespace, name } : undefined,
    host,
    port: host ? Number(port ?? 443) : undefined,
  };
  return {
    ...called,
    timeoutSeconds: Number(/[?&]timeout=(\d{1,2})s/.exec(preamble)?.[1]) || undefined,
    target: targetIn(words, called),
    tunnelled: /^(?:proxyerrorfrom|ssh:)/.test(words),
    certificateNames: CERTIFICATE_NAMES.exec(words)?.[1]?.split(","),
    validity: Number.isNaN(validity.clock + validity.limit) ? undefined : validity,
    detail: (Object.keys(DETAILS) as (keyof typeof DETAILS)[]).find((each) => DETAILS[each].test(words)),
  };
}

/** A ClusterIP is called on the Service's own port. So any other port is an endpoint's, which the apiserver picked itself. */
function targetIn(words: string, { service, port: servicePort }: Clues): Clues["target"] {
  const [, address, port] = TARGET.exec(words) ?? [];
  if (!address || !parseAddress(address.replace(/[[\]]/g, ""))) return undefined;
  return { address, port: Number(port), isPod: service !== undefined && Number(port) !== servicePort };
}

/** `reason` starts as `webhook-unreachable(pod-network):`. */
export function cluesInGuardDenial(reason: string): Clues {
  const [, rule, cause] = /^([a-z-]{1,60})(?:\(([a-z-]{1,40})\))?:/.exec(reason) ?? [];
  return { rule, cause: CAUSE_NAMES.find((each) => each === cause) };
}
