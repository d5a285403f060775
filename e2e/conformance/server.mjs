// The server that the suite tests, with and without Roster before it. It speaks both eras over stdio.

import { createInterface } from "node:readline";

import { PROMPTS, RESOURCES, refusal, SCHEMAS, TOOLS } from "./offerings.mjs";

const STATELESS = "2026-07-28";
const PREFIX = "io.modelcontextprotocol/";
const INFO = { name: "conformance-fixture", version: "1" };
const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { subscribe: true },
  logging: {},
  completions: {},
};

const questions = new Map();
const subscriptions = new Map();
let hasShakenHands = false;

const cacheable =
  (result) =>
  (_, { isStateless }) => ({ ...result, ...(isStateless && { ttlMs: 0, cacheScope: "private" }) });
const described = (offerings, more) =>
  Object.keys(offerings).map((name) => ({ name, description: name, ...more(name) }));

function offered(offerings, name, data) {
  if (!Object.hasOwn(offerings, name)) throw refusal(-32602, `Unknown: ${name}`, data);
  return offerings[name];
}

const IN_BOTH_ERAS = {
  "tools/list": cacheable({
    tools: described(TOOLS, (name) => ({ inputSchema: SCHEMAS[name] ?? { type: "object" } })),
  }),
  "tools/call": (params, context) => offered(TOOLS, params.name)(params, context),
  "prompts/list": cacheable({ prompts: described(PROMPTS, () => ({})) }),
  "prompts/get": (params) => offered(PROMPTS, params.name)(params),
  "resources/list": cacheable({ resources: described(RESOURCES, (uri) => ({ uri })) }),
  "resources/templates/list": cacheable({
    resourceTemplates: [{ name: "data", uriTemplate: "test://template/{id}/data" }],
  }),
  "resources/read": ({ uri }, context) =>
    cacheable({ contents: [{ uri, ...offered(RESOURCES, uri, { uri }) }] })({}, context),
  "completion/complete": () => ({ completion: { values: ["paris"] } }),
};

const WITH_HANDSHAKE = {
  ...IN_BOTH_ERAS,
  initialize: ({ protocolVersion }) => ({ protocolVersion, capabilities: CAPABILITIES, serverInfo: INFO }),
  ping: () => ({}),
  "logging/setLevel": () => ({}),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
};

const WITHOUT_HANDSHAKE = {
  ...IN_BOTH_ERAS,
  "server/discover": cacheable({
    supportedVersions: [STATELESS],
    capabilities: CAPABILITIES,
    _meta: { [`${PREFIX}serverInfo`]: INFO },
  }),
  "subscriptions/listen": ({ notifications }, { id }) => {
    subscriptions.set(id, notifications);
    write({
      method: "notifications/subscriptions/acknowledged",
      params: { notifications, _meta: { [`${PREFIX}subscriptionId`]: id } },
    });
    return new Promise(() => {});
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params = {}, result } = JSON.parse(line);
  if (!method) {
    questions.get(id)(result);
  } else if (method === "notifications/cancelled") {
    subscriptions.delete(params.requestId);
  } else if (id !== undefined) {
    serve(id, method, params).then(
      (result) => write({ id, result }),
      ({ code = -32603, message, data }) => write({ id, error: { code, message, data } }),
    );
  }
}

async function serve(id, method, params) {
  const details = params._meta ?? {};
  const [version, capabilities] = [details[`${PREFIX}protocolVersion`], details[`${PREFIX}clientCapabilities`]];
  hasShakenHands ||= method === "initialize" && !version;
  const isStateless = !hasShakenHands;
  if (isStateless && !(version && capabilities)) throw refusal(-32602, "_meta is incomplete");
  if (isStateless && version !== STATELESS)
    throw refusal(-32022, "Unsupported version", { supported: [STATELESS], requested: version });
  const handler = (isStateless ? WITHOUT_HANDSHAKE : WITH_HANDSHAKE)[method];
  if (!handler) throw refusal(-32601, "Method not found");
  const { progressToken } = details;
  const result = await handler(params, {
    id,
    isStateless,
    capabilities,
    announce,
    ask: (request) =>
      new Promise((resolve) => write({ id: questions.size, ...request }) ?? questions.set(questions.size, resolve)),
    log: (data) =>
      (!isStateless || details[`${PREFIX}logLevel`]) &&
      write({ method: "notifications/message", params: { level: "info", data } }),
    progress: (progress) =>
      progressToken !== undefined &&
      write({ method: "notifications/progress", params: { progressToken, progress, total: 100 } }),
  });
  return isStateless ? { resultType: "complete", ...result } : result;
}

function announce(topic) {
  for (const [id, wanted] of subscriptions) {
    if (wanted[`${topic}ListChanged`]) {
      write({ method: `notifications/${topic}/list_changed`, params: { _meta: { [`${PREFIX}subscriptionId`]: id } } });
    }
  }
}

function write(message) {
  console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
}
