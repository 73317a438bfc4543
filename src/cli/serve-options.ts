import { type Command, InvalidArgumentError, Option } from "commander";
import { GUARD } from "../kube/names.ts";
import type { CommonOptions } from "./options.ts";

export interface ServeOptions extends CommonOptions {
  readonly port: number;
  readonly bind?: string;
  readonly healthPort?: number;
  readonly healthBind?: string;
  readonly namespace: string;
  readonly state?: string;
  readonly apiserver?: string;
  readonly probe: boolean;
  readonly drain?: number;
  readonly handover?: string;
  readonly logLevel: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tlsSecret?: string;
  readonly tlsName?: readonly string[];
  /** Milliseconds. */
  readonly tlsLifetime: number;
}

/** A parser for a flag that takes a whole number from 0 to `max`. */
export function upTo(max: number): (text: string) => number {
  return (text) => {
    if (!/^\d+$/.test(text) || Number(text) > max)
      throw new InvalidArgumentError(`It must be a whole number up to ${max}.`);
    return Number(text);
  };
}

function parseDurationMs(text: string): number {
  const [, count, unit] = /^([1-9]\d*)([smh])$/.exec(text) ?? [];
  if (!count) throw new InvalidArgumentError("It must be like 90s, 30m or 8760h.");
  return Number(count) * 1000 * 60 ** "smh".indexOf(unit ?? "s");
}

export function withServeOptions(command: Command): Command {
  const port = upTo(65_535);
  return command
    .option("--port <n>", "the TLS port of /validate and /mutate", port, 8443)
    .option("--bind <address>", "where to listen (default: every address)")
    .option("--health-port <n>", "the plain port of /healthz, /readyz and /metrics (default: none)", port)
    .option("--health-bind <address>", "where the health port listens (default: as --bind)")
    .option("--namespace <name>", "the guard's own namespace, which holds its Lease", GUARD)
    .option("--state <path>", "judge against this fixed snapshot, with no cluster")
    .option("--apiserver <host:port>", "reach the cluster at this address, with the same credentials")
    .option("--no-probe", "turn off all probes, both direct and through the apiserver")
    .option("--drain <seconds>", "keep answering this long after SIGTERM (default: 5; 0 with --state)", upTo(600))
    .option("--handover <socket>", "take the ports over from another guard, and open this Unix socket when ready to")
    .addOption(new Option("--log-level <level>").choices(["error", "warn", "info"]).default("info"))
    .option("--tls-cert <file>", "the certificate chain in PEM, reloaded when it changes")
    .option("--tls-key <file>", "the private key in PEM")
    .addOption(
      new Option("--tls-secret <name>", "generate a certificate, and store it in this Secret").conflicts([
        "tlsCert",
        "tlsKey",
      ]),
    )
    .option(
      "--tls-name <name>",
      "a DNS name or address for the generated certificate; repeatable",
      (name, names: string[] = []) => [...names, name],
    )
    .addOption(
      new Option("--tls-lifetime <time>", "how long the generated certificate is valid")
        .argParser(parseDurationMs)
        .default(parseDurationMs("8760h"), "8760h"),
    );
}
