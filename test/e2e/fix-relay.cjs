// Runs a command through a relay to `kubectl proxy`, and interferes with it at an exact moment.
// Arguments: the relay's port, the proxy's port, what to do, then the command. What to do is either
//   a number N: kill the command as soon as the apiserver has made its Nth write,
//   "edit": label each object just before the command's request to delete it arrives,
//   "interrupt": send it SIGINT twice in place of passing on its create of a deleted Service, or
//   "drop": close the connection instead of passing on the answer to a delete.
// Exits with 9 if it killed, else as the command did.
const { spawn } = require("node:child_process");
const http = require("node:http");

const [port, proxyPort, interference, ...command] = process.argv.slice(2);
let writes = 0;
let child;

const label = (path) =>
  fetch(`http://127.0.0.1:${proxyPort}${path}`, {
    method: "PATCH",
    headers: { "content-type": "application/merge-patch+json" },
    body: JSON.stringify({ metadata: { labels: { edited: "late" } } }),
  });

http
  .createServer(async (request, response) => {
    const { method, url: path, headers } = request;
    if (method === "DELETE" && interference === "edit") await label(path);
    if (method === "POST" && !path.includes("dryRun") && interference === "interrupt") {
      child.kill("SIGINT");
      return setTimeout(() => child.kill("SIGINT"), 500);
    }
    const isLast = method !== "GET" && !path.includes("dryRun") && ++writes === Number(interference);
    const upstream = http.request({ host: "127.0.0.1", port: proxyPort, method, path, headers }, (reply) => {
      if (isLast) child.kill("SIGKILL");
      else if (method === "DELETE" && interference === "drop") response.destroy();
      else reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(upstream);
  })
  .listen(Number(port), "127.0.0.1", () => {
    child = spawn(process.execPath, command, { stdio: "inherit" }).on("exit", (status) => process.exit(status ?? 9));
  });
