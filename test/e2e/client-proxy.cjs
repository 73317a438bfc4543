// A proxy before the real apiserver that prints each request, and can misbehave: `node client-proxy.cjs PORT SERVER PKI`.
// PORT ends TLS with the apiserver's own certificate. PORT + 1 serves CONNECT, and takes orders as `/ORDER?PATTERN`.
// PORT + 2 serves SOCKS 5.
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const { connect, createServer } = require("node:net");
const { setTimeout: sleep } = require("node:timers/promises");

const [port, server, pki] = process.argv.slice(2);
const [ca, cert, key] = ["ca.crt", "apiserver.crt", "apiserver.key"].map((name) => readFileSync(`${pki}/${name}`));
const agent = new https.Agent({ ca, servername: "kubernetes", keepAlive: true });
const replies = new Map();
let busy;
let ignored;
let delayed;
/** Longer than a denial waits for its read, and shorter than it takes to count as stalled. */
const DELAY_MS = 2500;

const stall = (pattern) => {
  for (const [reply, url] of replies) if (pattern.test(url)) reply.unpipe().resume();
};
const ORDERS = {
  /** The replies that are open fall silent. */
  stall,
  /** So do all later ones. */
  cut(pattern) {
    stall(pattern);
    ignored = pattern;
  },
  /** Later requests are passed on late. */
  delay(pattern) {
    delayed = pattern;
  },
  /** The next request gets a 429. */
  busy(pattern) {
    busy = pattern;
  },
  heal() {
    ignored = delayed = undefined;
  },
};

const tls = https.createServer({ cert, key, keepAliveTimeout: 600_000 }, async (request, response) => {
  const { method, url, headers } = request;
  console.log(JSON.stringify({ method, url, at: Date.now() }));
  if (ignored?.test(url)) return;
  if (delayed?.test(url)) await sleep(DELAY_MS);
  if (busy?.test(url)) {
    busy = undefined;
    return void response.writeHead(429, { "retry-after": "2" }).end();
  }
  const upstream = https.request(server + url, { method, headers, agent }, (reply) => {
    replies.set(reply, url);
    response.writeHead(reply.statusCode, reply.headers).flushHeaders();
    reply.on("close", () => replies.delete(reply)).pipe(response);
  });
  response.on("close", () => response.writableEnded || upstream.destroy());
  request.pipe(upstream.on("error", () => response.destroy()));
});

const plain = http.createServer((request, response) => {
  const [order, pattern = ""] = request.url.slice(1).split("?");
  ORDERS[order](new RegExp(decodeURIComponent(pattern)));
  response.end();
});
// Whatever is asked for, the tunnel leads to the apiserver, so a name that resolves nowhere shows that it was used.
function tunnel(client, greeting) {
  const target = new URL(server);
  const upstream = connect(target.port, target.hostname, () => client.write(greeting));
  client
    .on("error", () => {})
    .pipe(upstream.on("error", () => {}))
    .pipe(client);
}
plain.on("connect", (_request, client) => tunnel(client, "HTTP/1.1 200 OK\r\n\r\n"));

const [NO_AUTHENTICATION, CONNECTED] = [Buffer.of(5, 0), Buffer.of(5, 0, 0, 1, 0, 0, 0, 0, 0, 0)];
const socks = createServer((client) =>
  client.once("data", () => client.once("data", () => tunnel(client, CONNECTED)).write(NO_AUTHENTICATION)),
);

const listening = [tls, plain, socks].map((each, n) => once(each.listen(Number(port) + n, "127.0.0.1"), "listening"));
Promise.all(listening).then(() => console.error("listening"));
