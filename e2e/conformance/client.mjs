// The client that the suite tests: a host, the shim and the bridge, pointed at the scenario's server.
// The suite runs `node client.mjs URL`, and names the scenario in the environment.

import { Host } from "./host.mjs";
import { approve, granting } from "./organisation.mjs";
import { runSignInScenario } from "./sign-in.mjs";

const url = process.argv[2];
const revision = process.env.MCP_CONFORMANCE_PROTOCOL_VERSION;
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? "{}");

// The policy grants these, so that it is the bridge that leaves them out.
const INVALID_TOOLS = [
  "empty_header",
  "object_header",
  "array_header",
  "null_header",
  "number_header",
  "duplicate_same_case",
  "duplicate_diff_case",
  "space_in_name",
  "colon_in_name",
  "non_ascii_name",
  "control_char_name",
].map((fault) => `invalid_${fault}`);

// Each scenario's tools, and what the host does.
const SCENARIOS = {
  initialize: [["none"], (host) => host.tools()],
  tools_call: [["add_numbers"], callEach({ a: 2, b: 3 })],
  "elicitation-sep1034-client-defaults": [["test_client_elicitation_defaults"], callEach()],
  "sse-retry": [["test_reconnection"], callEach()],
  "request-metadata": [["none"], (host) => host.tools()],
  "json-schema-ref-no-deref": [["lookup_user"], (host) => host.tools()],
  "json-schema-2020-12-preservation": [["json_schema_2020_12_tool", "json_schema_echo"], echoSchema],
  "http-standard-headers": [["test_headers", "my-hyphenated-tool"], useEverything],
  "http-custom-headers": [["test_custom_headers", "test_custom_headers_null"], makeGivenCalls],
  "http-invalid-tool-headers": [["valid_tool", ...INVALID_TOOLS], callEach({ region: "us-west1" })],
  "sep-2322-client-request-state": [
    ["echo_state", "no_state", "unrelated", "no_result_type"].map((name) => `test_mrtr_${name}`),
    answerInputRequests,
  ],
};

const scenario = process.env.MCP_CONFORMANCE_SCENARIO;
if (scenario.startsWith("auth/")) {
  await runSignInScenario(scenario, url, revision, context);
} else {
  if (!SCENARIOS[scenario]) throw new Error(`client.mjs has no steps for ${scenario}`);
  const [tools, steps] = SCENARIOS[scenario];
  const host = await Host.connect(await approve({ url, ...granting(tools) }), revision);
  try {
    await steps(host);
  } finally {
    await host.leave();
  }
}

function callEach(args) {
  return async (host) => {
    const tools = await host.tools();
    if (tools.length === 0) throw new Error("no tool was listed");
    for (const { name } of tools) await host.call(name, args);
  };
}

async function echoSchema(host) {
  const tool = (await host.tools()).find(({ name }) => name === "json_schema_2020_12_tool");
  await host.call("json_schema_echo", { schema: tool.inputSchema });
}

async function useEverything(host) {
  await callEach()(host);
  for (const { uri } of (await host.request("resources/list")).resources) await host.request("resources/read", { uri });
  for (const { name } of (await host.request("prompts/list")).prompts) await host.request("prompts/get", { name });
}

async function makeGivenCalls(host) {
  await host.tools();
  for (const call of context.toolCalls) await host.call(call.name, call.arguments);
}

async function answerInputRequests(host) {
  await host.tools();
  for (const name of ["test_mrtr_echo_state", "test_mrtr_no_state"]) {
    const { inputRequests, requestState } = await host.call(name);
    await host.call("test_mrtr_unrelated");
    const accepted = { action: "accept", content: { confirmed: true } };
    const inputResponses = Object.fromEntries(Object.keys(inputRequests).map((key) => [key, accepted]));
    await host.call(name, {}, { inputResponses, requestState });
  }
  await host.call("test_mrtr_no_result_type");
}
