import { once } from "node:events";
import { connect, createServer } from "node:net";
import { until } from "./wait.js";

/** Starts a TCP proxy to the loopback server at `target`, until the test `t` ends. */
export async function startProxy(t, target) {
  const sockets = new Set();
  let swallowed = null;

  const server = createServer((client) => {
    const upstream = connect(Number(new URL(proxy.target).port), "127.0.0.1");
    for (const [socket, peer] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.add(socket.setNoDelay());
      socket.on("error", () => peer.destroy());
      socket.on("end", () => peer.end());
      socket.on("close", () => sockets.delete(socket));
    }
    client.on("data", (chunk) => upstream.write(chunk));
    upstream.on("data", (chunk) => (swallowed ? swallowed.push(chunk) : client.write(chunk)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const proxy = {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Where new connections go, as with a load balancer. */
    target,

    /**
     * Drops the server's bytes until the next `cut`. Runs `cause`, and waits until the text that it
     * returns was among them: the server has sent it, and the client will never see it.
     */
    async swallow(cause) {
      swallowed = [];
      const text = await cause();
      await until(`the server to send ${text}`, () => Buffer.concat(swallowed).includes(text));
    },

    /** Breaks every open connection. */
    cut() {
      for (const socket of sockets) socket.destroy();
      swallowed = null;
    },
  };
  t.after(() => {
    proxy.cut();
    server.close();
  });
  return proxy;
}

/** Publishes events that the gateway sends into `proxy` and that never come out. */
export function loseEvents(proxy, feed) {
  return proxy.swallow(async () => (await feed.publishMany(20)).at(-1));
}
