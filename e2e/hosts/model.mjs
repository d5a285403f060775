// A model that follows a script, one tool call a turn, in the protocol of whichever host asks.

import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const typed = (events) => events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join("");
const plain = (events) => events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("");

/** For each route: where a request keeps the conversation, and the stream that makes `call`, or else ends the turn. */
const PROTOCOLS = {
  "/v1/messages": {
    history: (request) => request.messages,
    stream(call, id) {
      const usage = { input_tokens: 1, output_tokens: 1 };
      const message = { id: `msg_${id}`, type: "message", role: "assistant", model: "scripted", content: [], usage };
      const [block, delta] = call
        ? [
            { type: "tool_use", id: `toolu_${id}`, name: call.name, input: {} },
            { type: "input_json_delta", partial_json: JSON.stringify(call.input) },
          ]
        : [
            { type: "text", text: "" },
            { type: "text_delta", text: "done" },
          ];
      return typed([
        { type: "message_start", message },
        { type: "content_block_start", index: 0, content_block: block },
        { type: "content_block_delta", index: 0, delta },
        { type: "content_block_stop", index: 0 },
        { type: "message_delta", delta: { stop_reason: call ? "tool_use" : "end_turn" }, usage },
        { type: "message_stop" },
      ]);
    },
  },
  "/v1/responses": {
    history: (request) => request.input,
    stream(call, id) {
      // Codex's default model has one tool, which runs a script that calls the others.
      const script = call && (call.script ?? `text(await tools.${call.name}(${JSON.stringify(call.input)}))`);
      const item = call
        ? { type: "custom_tool_call", call_id: `call_${id}`, name: "exec", input: script }
        : { type: "message", role: "assistant", content: [{ type: "output_text", text: "done" }] };
      const response = { id: `resp_${id}`, usage: { input_tokens: 1, output_tokens: 1, total_tokens: 2 } };
      return typed([
        { type: "response.created", response },
        { type: "response.output_item.done", item },
        { type: "response.completed", response },
      ]);
    },
  },
  "/v1/chat/completions": {
    history: (request) => request.messages,
    stream(call, id) {
      const target = call && { name: call.name, arguments: JSON.stringify(call.input) };
      const calls = [{ index: 0, id: `call_${id}`, type: "function", function: target }];
      const choices = [
        { index: 0, delta: call ? { role: "assistant", tool_calls: calls } : { role: "assistant", content: "done" } },
        { index: 0, delta: {}, finish_reason: call ? "tool_calls" : "stop" },
      ];
      return `${plain(choices.map((choice) => ({ id: `chat_${id}`, choices: [choice] })))}data: [DONE]\n\n`;
    },
  },
  ":streamGenerateContent": {
    history: (request) => request.contents,
    stream(call) {
      const part = call ? { functionCall: { name: call.name, args: call.input } } : { text: "done" };
      return plain([{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }]);
    },
  },
};

/** Satisfies every host's requests for a count of tokens, or for a verdict on the side. */
const ASIDE = {
  input_tokens: 1,
  totalTokens: 1,
  candidates: [{ content: { role: "model", parts: [{ text: "{}" }] }, finishReason: "STOP" }],
};

export class Model {
  #turn = 0;
  #seen = 0;
  #script;

  static async start() {
    const model = new Model();
    const server = createServer((request, response) => model.#serve(request, response));
    await once(server.listen(0, "127.0.0.1"), "listening");
    model.url = `http://127.0.0.1:${server.address().port}`;
    return model;
  }

  /** `script` is an async generator of calls. Each `yield` gives back, as text, all that the host has added since. */
  follow(script) {
    this.#script = script;
    this.#seen = 0;
    this.opening = undefined;
    this.isFinished = false;
  }

  async #serve(request, response) {
    const body = await json(request).catch(() => ({}));
    const route = Object.keys(PROTOCOLS).find((route) => request.url.split("?")[0].endsWith(route));
    if (!route) {
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(ASIDE));
      return;
    }
    let call;
    // A request with no tools is for a title or the like.
    const tools = body.tools ?? body.input?.[0].tools;
    if (tools?.length && !this.isFinished) {
      const history = PROTOCOLS[route].history(body);
      this.opening ??= JSON.stringify(body);
      const step = await this.#script.next(JSON.stringify(history.slice(this.#seen)));
      // The call itself will come next, and is left out, since it holds the words that a check looks for.
      this.#seen = history.length + 1;
      this.isFinished = step.done;
      call = step.value;
    }
    response.writeHead(200, { "content-type": "text/event-stream" }).end(PROTOCOLS[route].stream(call, ++this.#turn));
  }
}
