import { readFileSync } from "node:fs";
import type { OutgoingHttpHeaders } from "node:http";
import type { RequestOptions } from "node:https";
import { ExecPlugin, type InTurn } from "./exec-plugin.ts";
import type { ClusterEntry, UserEntry } from "./kubeconfig-file.ts";

/** The parts of a kubeconfig's user that the client library lacks or treats unlike kubectl: tokens, plugins, impersonation. */
export class Credentials {
  readonly #user: UserEntry;
  readonly #plugin: ExecPlugin | undefined;

  constructor(user: UserEntry, cluster: ClusterEntry, inTurn?: InTurn) {
    this.#user = user;
    this.#plugin = user.exec && new ExecPlugin(user.exec, cluster, inTurn);
  }

  async applyTo(options: RequestOptions): Promise<void> {
    const { username, "client-certificate": certFile, "client-certificate-data": certData } = this.#user;
    let token = this.#token();
    // kubectl runs no plugin for a user who has other credentials.
    if (this.#plugin && !(token || username || certFile || certData)) {
      const credential = await this.#plugin.credential();
      token = credential.token;
      Object.assign(options, { cert: credential.clientCertificateData, key: credential.clientKeyData });
    }
    const authorization = token ? { Authorization: `Bearer ${token}` } : {};
    options.headers = { ...options.headers, ...authorization, ...this.#impersonation() } as OutgoingHttpHeaders;
  }

  /** The apiserver has refused the credentials. */
  forget(): void {
    this.#plugin?.forget();
  }

  /** The file is read each time, as its token may be rotated. `token` stands in if it cannot be read. */
  #token(): string | undefined {
    const { token, tokenFile = this.#user["token-file"] } = this.#user;
    try {
      return tokenFile ? readFileSync(tokenFile, "utf8").trim() : token;
    } catch (error) {
      if (!token) throw error;
      return token;
    }
  }

  #impersonation(): OutgoingHttpHeaders {
    const { as, "as-uid": uid, "as-groups": groups, "as-user-extra": extra } = this.#user;
    const headers: [string, readonly string[]][] = [
      ["User", as ? [as] : []],
      ["Uid", uid ? [uid] : []],
      ["Group", groups],
      ...Object.entries(extra).map(([key, values]): [string, readonly string[]] => [
        `Extra-${encodeURIComponent(key)}`,
        values,
      ]),
    ];
    // Node.js writes a header's characters as Latin-1, and the apiserver reads its bytes as UTF-8.
    const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
    return Object.fromEntries(
      headers
        .filter(([, values]) => values.length > 0)
        .map(([name, values]) => [`Impersonate-${name}`, values.map(asBytes)]),
    );
  }
}
