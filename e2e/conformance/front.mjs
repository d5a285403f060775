// Serves a stdio command over streamable HTTP, since the suite tests servers only by URL.
// Each session gets a process of its own, and stateless requests share one.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { json } from "node:stream/consumers";

const VERSION = "io.modelcontextprotocol/protocolVersion";
const SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId";
const STATUS_BY_CODE = { "-32020": 400, "-32021": 400, "-32022": 400, "-32601": 404 };
const LOOPBACK = /^(https?:\/\/)?(localhost|127\.0\.0\.1)(:\d+)?$/;

export async function serve(command, args, env) {
  const peers = new Map();
  const start = (session) =>
    peers.set(session, new Peer(spawn(command, args, { env, stdio: ["pipe", "pipe", "ignore"] }))).get(session);

  const server = createServer(async (request, response) => {
    const { host, origin = host, "mcp-session-id": session, "mcp-protocol-version": version } = request.headers;
    if (!LOOPBACK.test(host) || !LOOPBACK.test(origin)) return response.writeHead(403).end();
    if (session && !peers.has(session)) return response.writeHead(404).end();
    if (request.method === "DELETE" && session) {
      peers.get(session).stop();
      peers.delete(session);
      return response.end();
    }
    if (request.method !== "POST") return response.writeHead(405).end();
    const message = await json(request);
    const claimed = message.params?._meta?.[VERSION];
    if (session) return peers.get(session).send(message, response);
    if (message.method === "initialize" && !claimed && version !== "2026-07-28") {
      const fresh = randomUUID();
      return start(fresh).send(message, response.setHeader("mcp-session-id", fresh));
    }
    if (!version || (claimed && claimed !== version)) {
      const error = { code: -32020, message: "MCP-Protocol-Version does not match the request" };
      return answer(response, 400, { jsonrpc: "2.0", id: message.id, error });
    }
    (peers.get("stateless") ?? start("stateless")).send(message, response, true);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/mcp`,
    async stop() {
      await Promise.all([...peers.values()].map((peer) => peer.stop()));
      server.close().closeAllConnections();
    },
  };
}

class Peer {
  #child;
  #exited;
  // The requests in flight, by the id that the process knows, since those of HTTP clients may collide.
  #open = new Map();
  #lastId = 0;

  constructor(child) {
    this.#child = child;
    this.#exited = once(child, "exit");
    child.stdin.on("error", () => {});
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(JSON.parse(line)));
  }

  send(message, response, isStateless = false) {
    if (message.id === undefined || !message.method) {
      this.#write(message);
      return response.writeHead(202).end();
    }
    const id = ++this.#lastId;
    this.#open.set(id, { message, response, isStateless });
    this.#write({ ...message, id });
    response.on("close", () => {
      if (this.#open.delete(id))
        this.#write({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: id } });
    });
  }

  stop() {
    this.#child.stdin.end();
    return this.#exited;
  }

  #receive(message) {
    if (message.method) {
      const subscription = this.#open.get(message.params?._meta?.[SUBSCRIPTION]);
      if (subscription) message.params._meta[SUBSCRIPTION] = subscription.message.id;
      const target =
        subscription ?? [...this.#open.values()].findLast(({ message }) => message.method !== "subscriptions/listen");
      return target && stream(target.response, message);
    }
    const asked = this.#open.get(message.id);
    if (!this.#open.delete(message.id)) return;
    message.id = asked.message.id;
    if (!asked.isStateless || asked.response.headersSent) return stream(asked.response, message).end();
    const details = asked.message.params?._meta ?? {};
    const isMalformed = !details[VERSION] || !details["io.modelcontextprotocol/clientCapabilities"];
    answer(asked.response, message.error && isMalformed ? 400 : (STATUS_BY_CODE[message.error?.code] ?? 200), message);
  }

  #write(message) {
    this.#child.stdin.write(`${JSON.stringify(message)}\n`);
  }
}

function answer(response, status, message) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(message));
}

function stream(response, message) {
  if (!response.headersSent) response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(`data: ${JSON.stringify(message)}\n\n`);
  return response;
}
