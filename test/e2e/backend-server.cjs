// A webhook backend for tests, healthy or at fault as SERVE says. It runs in a pod, as `node -e`, or as a file.
const { SERVE = "tls", PORT = "8443", CERT, KEY } = process.env;

async function admit(request, response) {
  const body = Buffer.concat(await request.toArray());
  if (!/^\/(\?|$)/.test(request.url)) return response.writeHead(404).end();
  const review = JSON.parse(body);
  response.setHeader("content-type", "application/json");
  return response.end(
    JSON.stringify({ ...review, request: undefined, response: { uid: review.request.uid, allowed: true } }),
  );
}

const servers = {
  tls: () => require("node:https").createServer({ cert: CERT, key: KEY, keepAliveTimeout: 300_000 }, admit),
  http: () => require("node:http").createServer(admit),
  stall: () => require("node:net").createServer((socket) => socket.on("error", () => {}).resume()),
};

for (const entry of SERVE.split(",")) {
  const [mode, port = PORT] = entry.split(":");
  servers[mode]().listen(Number(port));
}
process.on("SIGTERM", () => process.exit());
