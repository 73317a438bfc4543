// A webhook backend for tests, healthy or at fault as SERVE and the path say. It runs in a pod, as `node -e`, or as a file.
const { SERVE = "tls", PORT = "8443", CERT, KEY } = process.env;

const send = (response, body) => response.setHeader("content-type", "application/json").end(JSON.stringify(body));
const answer = (response, { request, ...review }, fields) =>
  send(response, { ...review, response: { uid: request.uid, ...fields } });

const handlers = {
  "/": (response, review) => answer(response, review, { allowed: true }),
  "/deny": (response, review) => answer(response, review, { allowed: false, status: { message: "not on a Friday" } }),
  "/invalid": (response, review) => answer(response, review, { allowed: false, status: { code: 422, message: "no" } }),
  "/slow": (response, review) => setTimeout(() => handlers["/"](response, review), 7000),
  "/hang": () => {},
  "/error": (response) => response.writeHead(500).end("the database is away"),
  "/close": (response) => response.socket.destroy(),
  "/garbage": (response) => send(response, { hello: "world" }),
  "/convert": (response, review) => {
    const { objects, desiredAPIVersion: apiVersion } = review.request;
    const convertedObjects = objects.map((object) => ({ ...object, apiVersion }));
    answer(response, review, { result: { status: "Success" }, convertedObjects });
  },
  "/apis/working.example.com/v1": (response) =>
    send(response, {
      kind: "APIResourceList",
      apiVersion: "v1",
      groupVersion: "working.example.com/v1",
      resources: [],
    }),
};

async function admit(request, response) {
  // The apiserver may give up in the middle of a request.
  const body = Buffer.concat(await request.toArray().catch(() => []));
  const handler = handlers[request.url.split("?")[0]];
  if (!handler || !request.complete) return response.writeHead(404).end();
  return handler(response, body.length > 0 && JSON.parse(body));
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
