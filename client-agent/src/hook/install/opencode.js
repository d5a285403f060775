// Written by `roster adopt`, and removed by `roster adopt --undo`. It has Roster judge each tool call.
import { spawn } from "node:child_process";

const ROSTER = "roster";

/** Resolves to the hook's answer. Any failure rejects, and OpenCode refuses a call when a plugin throws. */
function hook(event, payload) {
  return new Promise((resolve, reject) => {
    const child = spawn(ROSTER, ["hook", "opencode", event], { timeout: 120_000, windowsHide: true });
    const said = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) {
      child[stream].setEncoding("utf8").on("data", (text) => {
        said[stream] += text;
      });
    }
    const failed = (why) => reject(new Error(said.stderr.trim() || `Roster's hook failed (${why}); run roster doctor`));
    child.on("error", (error) => failed(error.message));
    child.on("close", (status, signal) => (status === 0 ? resolve(said.stdout) : failed(signal ?? status)));
    // A hook that has gone is reported above.
    child.stdin.on("error", () => {});
    child.stdin.end(JSON.stringify(payload));
  }).then((text) => JSON.parse(text || "{}"));
}

export const Roster = async ({ directory }) => {
  let config = {};
  const greetings = new Map();
  const about = ({ sessionID, tool }, input) => ({
    session_id: sessionID,
    cwd: directory,
    servers: Object.keys(config.mcp ?? {}).filter((key) => config.mcp[key].enabled !== false),
    tool_name: tool,
    tool_input: input,
  });
  const toModel = (error) => ({ context: error.message });
  return {
    config: async (loaded) => {
      config = loaded;
    },
    "experimental.chat.system.transform": async (call, output) => {
      if (!greetings.has(call.sessionID)) {
        greetings.set(call.sessionID, hook("session-start", about(call)).catch(toModel));
      }
      const { context } = await greetings.get(call.sessionID);
      if (context) output.system.push(context);
    },
    "tool.execute.before": async (call, output) => {
      const { decision, reason } = await hook("pre-tool", about(call, output.args));
      if (decision) throw new Error(reason);
    },
    "tool.execute.after": async (call, output) => {
      const { context } = await hook("post-tool", about(call, call.args)).catch(toModel);
      if (!context) return;
      if (Array.isArray(output.content)) output.content.push({ type: "text", text: context });
      else output.output = `${output.output ?? ""}\n\n${context}`;
    },
  };
};
