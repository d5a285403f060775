// The tools, prompts and resources that the suite's server scenarios describe.
// A handler takes the request's `params` and a context from `server.mjs`.

import { setTimeout as sleep } from "node:timers/promises";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";
const WAV = "UklGRiQAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQAAAAA=";

export const refusal = (code, message, data) => Object.assign(new Error(message), { code, data });

const text = (text) => ({ type: "text", text });
const image = { type: "image", data: PNG, mimeType: "image/png" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Embedded." } });
const says = (words) => ({ content: [text(words)] });
const prompts = (...contents) => ({ messages: contents.map((content) => ({ role: "user", content })) });

const form = (properties) => ({
  method: "elicitation/create",
  params: { message: "Fill this in", requestedSchema: { type: "object", properties } },
});
const field = (name, type = "string") => form({ [name]: { type } });
const sample = { method: "sampling/createMessage", params: { ...prompts(text("Say something")), maxTokens: 100 } };
const roots = { method: "roots/list", params: {} };
const options = ["option1", "option2", "option3"];
const titled = options.map((option) => ({ const: option, title: option.toUpperCase() }));

const asks =
  (request) =>
  async (_, { ask }) =>
    says(`The host answered ${JSON.stringify(await ask(request))}`);

// Asks for `inputRequests` until the request carries an answer to each, and `requestState` intact.
function needs(inputRequests, { requestState, result = says("Done, state-ok") } = {}) {
  return (params) => {
    if (params.requestState !== undefined && params.requestState !== requestState)
      throw refusal(-32602, "The state was altered");
    const isAnswered = Object.keys(inputRequests).every((key) => params.inputResponses?.[key] instanceof Object);
    return isAnswered ? result : { resultType: "input_required", inputRequests, requestState };
  };
}

async function inSteps(step) {
  for (const percent of [0, 50, 100]) {
    step(percent);
    await sleep(50);
  }
  return says("Done");
}

export const TOOLS = {
  test_simple_text: () => says("This is a simple text response for testing."),
  test_image_content: () => ({ content: [image] }),
  test_audio_content: () => ({ content: [{ type: "audio", data: WAV, mimeType: "audio/wav" }] }),
  test_embedded_resource: () => ({ content: [embedded("test://embedded-resource")] }),
  test_multiple_content_types: () => ({
    content: [text("Several:"), image, embedded("test://mixed-content-resource")],
  }),
  test_error_handling: () => ({ ...says("This tool intentionally returns an error for testing"), isError: true }),
  test_tool_with_logging: (_, { log }) => inSteps(log),
  test_logging_tool: (_, { log }) => inSteps(log),
  test_tool_with_progress: (_, { progress }) => inSteps(progress),
  test_sampling: asks(sample),
  test_elicitation: asks(form({ username: { type: "string" }, email: { type: "string" } })),
  test_elicitation_sep1034_defaults: asks(
    form({
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  ),
  test_elicitation_sep1330_enums: asks(
    form({
      untitledSingle: { type: "string", enum: options },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: options, enumNames: titled.map(({ title }) => title) },
      untitledMulti: { type: "array", items: { type: "string", enum: options } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
  ),
  json_schema_2020_12_tool: () => says("Done"),
  test_missing_capability: (_, { capabilities }) => {
    if (!capabilities.sampling) throw refusal(-32021, "Sampling is needed", { requiredCapabilities: { sampling: {} } });
    return says("Done");
  },
  test_streaming_elicitation: needs({ user_name: field("name") }),
  test_trigger_tool_change: (_, { announce }) => announce("tools") ?? says("Announced"),
  test_trigger_prompt_change: (_, { announce }) => announce("prompts") ?? says("Announced"),
  test_input_required_result_elicitation: needs({ user_name: field("name") }),
  test_input_required_result_sampling: needs({ capital_question: sample }),
  test_input_required_result_list_roots: needs({ client_roots: roots }),
  test_input_required_result_request_state: needs({ confirm: field("ok", "boolean") }, { requestState: "confirming" }),
  test_input_required_result_tampered_state: needs({ confirm: field("ok", "boolean") }, { requestState: "sealed" }),
  test_input_required_result_multiple_inputs: needs(
    { user_name: field("name"), greeting: sample, client_roots: roots },
    { requestState: "three" },
  ),
  test_input_required_result_multi_round: (params) => {
    const second = needs({ step2: field("color") }, { requestState: "second" });
    return params.requestState === "second"
      ? second(params)
      : needs({ step1: field("name") }, { requestState: "first", result: second({}) })(params);
  },
  test_input_required_result_capabilities: (params, { capabilities }) =>
    needs({ ...(capabilities.sampling && { sample }), ...(capabilities.elicitation && { name: field("name") }) })(
      params,
    ),
};

export const SCHEMAS = {
  json_schema_2020_12_tool: {
    $schema: "https://json-schema.org/draft/2020-12/schema",
    type: "object",
    $defs: {
      address: {
        $anchor: "addressDef",
        type: "object",
        properties: { street: { type: "string" }, city: { type: "string" } },
      },
    },
    properties: {
      name: { type: "string" },
      address: { $ref: "#/$defs/address" },
      phone: { type: "string" },
      email: { type: "string" },
    },
    allOf: [{ anyOf: [{ required: ["phone"] }, { required: ["email"] }] }],
    if: { required: ["name"] },
    // biome-ignore lint/suspicious/noThenProperty: it is a keyword of JSON Schema
    then: { required: ["phone"] },
    else: { required: ["email"] },
    additionalProperties: false,
  },
};

export const PROMPTS = {
  test_simple_prompt: () => prompts(text("This is a simple prompt for testing.")),
  test_prompt_with_arguments: ({ arguments: given }) =>
    prompts(text(`Prompt with arguments: arg1='${given.arg1}', arg2='${given.arg2}'`)),
  test_prompt_with_embedded_resource: ({ arguments: given }) =>
    prompts(embedded(given.resourceUri), text("Process this.")),
  test_prompt_with_image: () => prompts(image, text("Analyse this.")),
  test_input_required_result_prompt: needs({ user_context: field("context") }, { result: prompts(text("Done")) }),
};

export const RESOURCES = {
  "test://static-text": { mimeType: "text/plain", text: "This is the content of the static text resource." },
  "test://static-binary": { mimeType: "image/png", blob: PNG },
  "test://watched-resource": { mimeType: "text/plain", text: "Watched." },
  "test://template/123/data": { mimeType: "application/json", text: '{"id":"123"}' },
};
