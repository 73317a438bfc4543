import { X509Certificate } from "node:crypto";
import { type Api, hasStatus } from "../../client/api.ts";
import { GUARD } from "../../kube/names.ts";
import { fields, map, refined, text, textOrEmpty } from "../../util/decode.ts";
import { type KeyPair, problemWith } from "./key-pair.ts";
import { bundleOf, type Keyring } from "./renewal.ts";

export interface SecretName {
  readonly namespace: string;
  readonly name: string;
}

export interface StoredKeyring {
  /** Undefined if the Secret is empty, or holds no pair that a server could use. */
  readonly keyring: Keyring | undefined;
  /** Fails with 409 if another replica has written since the keyring was read. */
  replace(keyring: Keyring): Promise<void>;
}

const base64Text = refined(textOrEmpty, (value) => Buffer.from(value, "base64").toString());
const readSecret = fields({ metadata: fields({ resourceVersion: text }), data: map(base64Text) });

function pairIn(data: Readonly<Record<string, string>>, prefix: string): KeyPair | undefined {
  const pair = { cert: data[`${prefix}.crt`] ?? "", key: data[`${prefix}.key`] ?? "" };
  return problemWith(pair) ? undefined : pair;
}

function certificateIn(pem = ""): string | undefined {
  try {
    return new X509Certificate(pem).toString();
  } catch {
    return undefined;
  }
}

/** As a merge patch, in which `null` removes a key. */
function dataOf(keyring: Keyring): Record<string, string | null> {
  const { previous, current, next } = keyring;
  const plain = {
    "tls.crt": current.cert,
    "tls.key": current.key,
    "next.crt": next?.cert,
    "next.key": next?.key,
    "previous.crt": previous,
    "ca.crt": bundleOf(keyring),
  };
  return Object.fromEntries(
    Object.entries(plain).map(([key, value]) => [key, value ? Buffer.from(value).toString("base64") : null]),
  );
}

/** Reads the keyring that the replicas share. Recreates a missing Secret empty, so that every write has a resourceVersion. */
export async function readKeyring(api: Api, { namespace, name }: SecretName): Promise<StoredKeyring> {
  const path = `/api/v1/namespaces/${namespace}/secrets/${name}`;
  const secret = await api.call("GET", path).catch((error) => {
    if (!hasStatus(error, 404)) throw error;
    const metadata = { name, labels: { "app.kubernetes.io/name": GUARD } };
    return api.call("PATCH", path, { patch: "apply", body: { apiVersion: "v1", kind: "Secret", metadata } });
  });
  const { metadata, data } = readSecret(secret);
  const current = pairIn(data, "tls");
  return {
    keyring: current && { previous: certificateIn(data["previous.crt"]), current, next: pairIn(data, "next") },
    async replace(keyring) {
      await api.call("PATCH", path, { body: { metadata, data: dataOf(keyring) } });
    },
  };
}
