// Plays the AI tool: one MCP connection over stdio, in plain JSON-RPC.

import { Lines } from "./processes.mjs";

export class Host {
  #lastId = 0;
  #messages;
  #log;

  constructor(shim) {
    this.shim = shim;
    this.#messages = new Lines(shim.stdout);
    this.#log = new Lines(shim.stderr);
  }

  async initialize() {
    const clientInfo = { name: "demo", version: "1" };
    await this.request("initialize", { protocolVersion: "2025-11-25", capabilities: {}, clientInfo });
    this.#send({ method: "notifications/initialized" });
  }

  /** The whole answer, with `result` or `error`. */
  async request(method, params = {}) {
    const id = ++this.#lastId;
    this.#send({ id, method, params });
    return JSON.parse(await this.#messages.take(`an answer to ${method}`, (line) => JSON.parse(line).id === id));
  }

  async tools() {
    const { result } = await this.request("tools/list");
    return result.tools.map((tool) => tool.name).sort();
  }

  call(name, args) {
    return this.request("tools/call", { name, arguments: args });
  }

  forgetNotices() {
    this.#messages.clear();
  }

  async toolsChanged() {
    const method = "notifications/tools/list_changed";
    await this.#messages.take(method, (line) => JSON.parse(line).method === method);
    return method;
  }

  /** The id of the next server that the shim says it has started. */
  async nextServer() {
    const line = await this.#log.take("a server to start", (line) => / as process \d+$|cannot start/.test(line));
    const pid = / as process (\d+)$/.exec(line)?.[1];
    if (!pid) throw new Error(line);
    return Number(pid);
  }

  #send(message) {
    this.shim.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}
