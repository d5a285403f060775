// An MCP server that writes down each start and call. Its one argument is its label.

import { appendFileSync } from "node:fs";
import { createInterface } from "node:readline";

const label = process.argv[2];
const note = (what) => appendFileSync("/srv/tmp/server.log", `${label} ${what}\n`);
const tools = ["get.version", "erase"].map((name) => ({
  name,
  description: `The ${name} tool of ${label}`,
  inputSchema: { type: "object", properties: { text: { type: "string" } } },
}));

const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "notes", version: "1" },
  }),
  ping: () => ({}),
  "tools/list": () => ({ tools }),
  "tools/call": ({ name }) => {
    note(`called ${name}`);
    return { content: [{ type: "text", text: `${name} of ${label}` }] };
  },
};

note("started");
for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) continue;
  const answer = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: "no such method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
