// A small host of either era, connected to `roster run NAME`.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { roster } from "./organisation.mjs";

const STATELESS = "2026-07-28";
const INFO = { name: "roster-conformance", version: "1" };
const CAPABILITIES = { elicitation: {}, roots: {}, sampling: {} };

export class Host {
  #shim;
  #revision;
  #waiting = new Map();
  #lastId = 0;

  static async connect({ name, env }, revision) {
    const host = new Host();
    host.#revision = revision;
    host.#shim = spawn(roster, ["run", name], { env, stdio: ["pipe", "pipe", "inherit"] });
    createInterface({ input: host.#shim.stdout }).on("line", (line) => host.#receive(JSON.parse(line)));
    if (revision === STATELESS) {
      await host.request("server/discover");
    } else {
      await host.request("initialize", { protocolVersion: revision, capabilities: CAPABILITIES, clientInfo: INFO });
      host.#write({ method: "notifications/initialized" });
    }
    return host;
  }

  request(method, params = {}) {
    const id = ++this.#lastId;
    const _meta =
      this.#revision === STATELESS
        ? {
            "io.modelcontextprotocol/protocolVersion": STATELESS,
            "io.modelcontextprotocol/clientInfo": INFO,
            "io.modelcontextprotocol/clientCapabilities": CAPABILITIES,
          }
        : undefined;
    this.#write({ id, method, params: { ...params, _meta } });
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  async tools() {
    return (await this.request("tools/list")).tools;
  }

  call(name, args = {}, more = {}) {
    return this.request("tools/call", { name, arguments: args, ...more });
  }

  async leave() {
    this.#shim.stdin.end();
    await once(this.#shim, "exit");
  }

  #receive({ id, method, params, result, error }) {
    if (method === "elicitation/create") {
      const fields = Object.entries(params.requestedSchema.properties);
      const content = Object.fromEntries(fields.map(([name, field]) => [name, field.default]));
      this.#write({ id, result: { action: "accept", content } });
    } else if (error) {
      this.#waiting.get(id).reject(new Error(error.message));
    } else if (result) {
      this.#waiting.get(id).resolve(result);
    }
  }

  #write(message) {
    this.#shim.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  }
}
