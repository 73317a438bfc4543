// The least that a Node.js webhook can do: parse the review, and admit it. `node do-nothing.cjs PORT CERT KEY`
const { readFileSync } = require("node:fs");
const { createServer } = require("node:https");

const [port, cert, key] = process.argv.slice(2);

createServer({ cert: readFileSync(cert), key: readFileSync(key), keepAliveTimeout: 120_000 }, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => {
    const { apiVersion, kind, request: asked } = JSON.parse(Buffer.concat(chunks));
    response.setHeader("content-type", "application/json");
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: asked.uid, allowed: true } }));
  });
}).listen(Number(port), "127.0.0.1");
