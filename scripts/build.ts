// Bundles the source into dist/. Bundling drops the generated API classes of @kubernetes/client-node, which cost
// 70 MB and half a second to load, and splitting lets each command load only what it uses.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { build, type Metafile, type Plugin } from "esbuild";

/** The client's modules only declare things, but its package does not say so. */
const shakeKubernetesClient: Plugin = {
  name: "shake-kubernetes-client",
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ importer, path, resolveDir }) =>
      /@kubernetes.client-node.dist/.test(importer) ? { path: join(resolveDir, path), sideEffects: false } : undefined,
    );
  },
};

/** Packages that are loaded at every start for nothing, with what stands in for each. Together they hold 10 MB. */
const STAND_INS: Readonly<Record<string, string>> = {
  // For `express.json` and its kin. The server reads bodies itself.
  "body-parser": "module.exports = {};",
  // node-fetch wants it only where Node.js has no URL class.
  "whatwg-url": "module.exports = { URL };",
  // Every media type there is. The health port sends one.
  "mime-db": 'module.exports = { "text/plain": { extensions: ["text"] } };',
};

const leaveOutUnused: Plugin = {
  name: "leave-out-unused",
  setup(bundler) {
    const filter = new RegExp(`^(${Object.keys(STAND_INS).join("|")})$`);
    bundler.onResolve({ filter }, ({ path }) => ({ path, namespace: "stand-in" }));
    bundler.onLoad({ filter, namespace: "stand-in" }, ({ path }) => ({ contents: STAND_INS[path] }));
  },
};

/**
 * esbuild makes a chunk for each set of lazy imports that share a file, and loading some twenty took a seventh of a small
 * `check`. With every lazy module importing all of `check`, that is one set.
 */
const keepCheckTogether: Plugin = {
  name: "keep-check-together",
  setup(bundler) {
    const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
    const lazy = new Set(
      sources.flatMap((file) =>
        [...readFileSync(join("src", file), "utf8").matchAll(/\bimport\("(\.[^"]+)"\)/g)].map(([, path = ""]) =>
          resolve("src", dirname(file), path),
        ),
      ),
    );
    const check = resolve("src/cli/check.ts");
    // The heap's limits must be set before anything large is loaded.
    for (const path of [check, resolve("src/cli/heap.ts")]) lazy.delete(path);
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      lazy.has(path)
        ? { contents: `${readFileSync(path, "utf8")}\nimport ${JSON.stringify(check)};`, loader: "ts" }
        : undefined,
    );
  },
};

function licenceNotices(metafile: Metafile): string {
  const bundled = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
  const folders = new Set(bundled.flatMap((input) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(input) ?? []));
  return [...folders]
    .filter((folder) => existsSync(join(folder, "package.json")))
    .sort()
    .map((folder) => {
      const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
      const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
      return `${name} ${version} (${license})\n\n${file ? readFileSync(join(folder, file), "utf8") : ""}`;
    })
    .join(`\n${"-".repeat(80)}\n`);
}

const COMMON = {
  bundle: true,
  platform: "node",
  target: "node20.19",
  // V8 keeps the source in memory. Names stay, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
} as const;

rmSync("dist", { recursive: true, force: true });
const { metafile } = await build({
  ...COMMON,
  entryPoints: ["src/main.ts"],
  outdir: "dist",
  chunkNames: "chunks/[name]-[hash]",
  splitting: true,
  format: "esm",
  metafile: true,
  plugins: [shakeKubernetesClient, leaveOutUnused, keepCheckTogether],
  // Bundled CommonJS packages still `require` Node's own modules.
  banner: {
    js: 'import { createRequire as __require_of } from "node:module"; const require = __require_of(import.meta.url);',
  },
});
// Beside the chunk that starts it. As CommonJS, the thread need not set up the loader of ES modules.
await build({
  ...COMMON,
  entryPoints: ["src/probe/dial-worker.ts"],
  outfile: "dist/chunks/dial-worker.cjs",
  format: "cjs",
});
writeFileSync("dist/package.json", '{ "type": "module" }\n');
writeFileSync("dist/THIRD-PARTY-LICENCES.txt", licenceNotices(metafile));
