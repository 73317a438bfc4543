// A TCP relay that can fall silent, as a sick load balancer does: `node faults-relay.cjs PORT HOST TARGET_PORT`.
// SIGUSR2 stops all forwarding. SIGHUP resumes it for new connections; the old ones stay open and silent for good.
// SIGWINCH closes the idle ones among the open connections, as a load balancer does. It takes them one by one, until
// SIGHUP: dozens of handshakes at once would keep a small machine from answering anything in time.
const { connect, createServer } = require("node:net");

const [port, host, targetPort] = process.argv.slice(2);
const sockets = new Set();
/** When each open client last sent something. */
const lastSent = new Map();
/** Longer than the read before a denial may take, so that none is cut off. */
const IDLE_MS = 2000;
let silent = false;
let closing;

createServer({ noDelay: true }, (client) => {
  client.on("error", () => {});
  if (silent) return void client.resume();
  const server = connect({ host, port: Number(targetPort), noDelay: true }).on("error", () => {});
  client.on("data", () => lastSent.set(client, Date.now())).on("close", () => lastSent.delete(client));
  for (const [from, to] of [
    [client, server],
    [server, client],
  ]) {
    sockets.add(from);
    from.on("close", () => sockets.delete(from) && to.end()).pipe(to);
  }
}).listen(Number(port), host, () => console.log("listening"));

process.on("SIGUSR2", () => {
  silent = true;
  for (const socket of sockets) socket.unpipe().resume();
  sockets.clear();
  lastSent.clear();
  console.log("silent");
});
process.on("SIGWINCH", () => {
  const open = [...lastSent.keys()];
  const isIdle = (client) => Date.now() - lastSent.get(client) > IDLE_MS;
  closing = setInterval(() => open.find(isIdle)?.destroy(), 200);
});
process.on("SIGHUP", () => {
  silent = false;
  clearInterval(closing);
});
