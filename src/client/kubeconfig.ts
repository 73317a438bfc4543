import { existsSync } from "node:fs";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import { type Cluster, KubeConfig, type User } from "@kubernetes/client-node";
import { hostOf } from "../calls/egress.ts";
import { InputError } from "../util/input-error.ts";
import { hostPort } from "../util/net/address.ts";
import { bypassesProxy } from "../util/net/no-proxy.ts";
import { Credentials } from "./credentials.ts";
import { type ClusterEntry, type KubeconfigFile, readKubeconfig, type UserEntry } from "./kubeconfig-file.ts";
import type { Logins } from "./logins.ts";

export interface ClusterChoice {
  readonly kubeconfig?: string | undefined;
  readonly context?: string | undefined;
  /** Set where several contexts are in use at once. */
  readonly logins?: Logins;
}

/** The library's configuration, cut down to the context in use, with credentials that behave as kubectl's do. */
export class RestConfig extends KubeConfig {
  credentials: Credentials | undefined;

  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    await this.credentials?.applyTo(options);
    await super.applyToHTTPSOptions(options);
  }
}

function searchPath(): string {
  return process.env.KUBECONFIG || join(homedir(), ".kube", "config");
}

function filesOf({ kubeconfig }: ClusterChoice): string[] {
  return kubeconfig
    ? [kubeconfig]
    : searchPath()
        .split(delimiter)
        .filter((file) => existsSync(file));
}

/** The names of all the kubeconfig's contexts. There is at least one. */
export function contextNames(choice: ClusterChoice): string[] {
  const names = filesOf(choice).flatMap((file) => readKubeconfig(file).contexts.map(({ name }) => name));
  if (!names.some(Boolean)) throw new InputError(`there is no context in ${choice.kubeconfig ?? searchPath()}`);
  return [...new Set(names.filter(Boolean))];
}

/** Finds the cluster as kubectl does: the flag, then `KUBECONFIG`, then `~/.kube/config`, then the in-cluster config. */
export function loadKubeconfig(choice: ClusterChoice): RestConfig {
  const files = filesOf(choice);
  if (files.length > 0) return withEnvironmentProxy(chooseContext(files, choice));
  if (!process.env.KUBERNETES_SERVICE_HOST || choice.context) {
    throw new InputError(`no cluster is configured: there is no kubeconfig at ${searchPath()}, and no --kubeconfig`);
  }
  const config = new RestConfig();
  config.loadFromCluster();
  return withEnvironmentProxy(config);
}

/** The first file to define a name wins. */
function chooseContext(files: readonly string[], { context: wanted, logins }: ClusterChoice): RestConfig {
  const all = files.map(readKubeconfig);
  const named = <T extends { name: string }>(entries: (file: KubeconfigFile) => readonly T[], name?: string) =>
    all.flatMap(entries).find((entry) => entry.name === name);
  const file = files.join(delimiter);
  const name = wanted || all.map((each) => each["current-context"]).find(Boolean);
  if (!name) throw new InputError("the kubeconfig has no current context; name one with --context", { file });
  const context = named(({ contexts }) => contexts, name)?.context;
  const cluster = named(({ clusters }) => clusters, context?.cluster)?.cluster;
  const user = named(({ users }) => users, context?.user)?.user;
  const server = cluster && serverOf(cluster);
  if (!cluster || !server) {
    throw new InputError(`the kubeconfig has no context ${JSON.stringify(name)} that names a server`, { file });
  }

  // As kubectl does, keep credentials off a connection that is not encrypted.
  const sentUser = server.startsWith("https:") ? user : undefined;
  const config = new RestConfig();
  config.loadFromOptions({
    currentContext: name,
    contexts: [{ name, cluster: name, user: name, namespace: context?.namespace || undefined }],
    clusters: [libraryCluster(name, server, cluster)],
    // Without a user, the library would ignore the cluster's CA.
    users: [sentUser ? libraryUser(name, sentUser) : { name }],
  });
  config.credentials =
    user && new Credentials(sentUser ?? impersonationOf(user), cluster, logins?.run.bind(logins, name));
  return config;
}

function impersonationOf(user: UserEntry): UserEntry {
  return { ...user, token: undefined, tokenFile: undefined, "token-file": undefined, exec: undefined };
}

/** kubectl takes a bare `host:port` for plain HTTP. */
function serverOf({ server }: ClusterEntry): string | undefined {
  const url = server.includes("://") ? server : `http://${server}`;
  return URL.canParse(url) ? url.replace(/\/$/, "") : undefined;
}

function libraryCluster(name: string, server: string, cluster: ClusterEntry): Cluster {
  return {
    name,
    server,
    caFile: cluster["certificate-authority"],
    caData: cluster["certificate-authority-data"],
    // The library refuses plain HTTP, as to `kubectl proxy`, unless this is set.
    skipTLSVerify: cluster["insecure-skip-tls-verify"] || server.startsWith("http:"),
    tlsServerName: cluster["tls-server-name"],
    proxyUrl: cluster["proxy-url"] && libraryProxy(cluster["proxy-url"]),
  };
}

function libraryUser(name: string, user: UserEntry): User {
  return {
    name,
    certFile: user["client-certificate"],
    certData: user["client-certificate-data"],
    keyFile: user["client-key"],
    keyData: user["client-key-data"],
    username: user.username,
    password: user.password,
    authProvider: user["auth-provider"],
  };
}

/** kubectl has a SOCKS proxy resolve the server's name. The library does so only for `socks5h`. */
function libraryProxy(proxy: string): string {
  return proxy.includes("://") ? proxy.replace(/^socks5:/, "socks5h:") : `http://${proxy}`;
}

/** kubectl takes a proxy from the environment if the kubeconfig names none. The client library does not. */
function withEnvironmentProxy(config: RestConfig): RestConfig {
  const { HTTPS_PROXY, https_proxy, NO_PROXY, no_proxy } = process.env;
  const proxy = HTTPS_PROXY || https_proxy;
  const cluster = config.getCurrentCluster();
  if (!proxy || !cluster?.server.startsWith("https:") || cluster.proxyUrl) return config;
  const { host, port } = hostOf({ key: cluster.server, url: cluster.server });
  if (bypassesProxy(NO_PROXY || no_proxy || "", host, port)) return config;
  return withClusterFields(config, { proxyUrl: libraryProxy(proxy) });
}

function withClusterFields(config: RestConfig, change: Partial<Cluster>): RestConfig {
  const { clusters, users, contexts, currentContext, credentials } = config;
  const copy = new RestConfig();
  copy.loadFromOptions({ clusters: clusters.map((each) => ({ ...each, ...change })), users, contexts, currentContext });
  copy.credentials = credentials;
  return copy;
}

/** The same credentials and trust, for another address of the same cluster. No proxy is used. */
export function withServerAddress(config: RestConfig, address: string): RestConfig {
  // The chart can only write `$(HOST_IP):6443`, which leaves an IPv6 address without its brackets.
  const [, host = address, port = 443] = /^\[?(.+?)\]?:(\d+)$/.exec(address) ?? [];
  // Every apiserver's certificate has this name, because pods use it. Not every one has the apiserver's own address.
  const server = `https://${hostPort(host, Number(port))}`;
  return withClusterFields(config, { server, tlsServerName: "kubernetes.default.svc", proxyUrl: undefined });
}

/** Where kubectl would put an object that names no namespace. Undefined if neither the flag nor the context says. */
export function namespaceFor(options: ClusterChoice & { readonly namespace?: string }): string | undefined {
  if (options.namespace) return options.namespace;
  const config = loadKubeconfig(options);
  return config.getContextObject(config.getCurrentContext())?.namespace;
}
