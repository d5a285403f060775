// How each host is set up and started, and what it calls its tools.

import { spawn } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { createInterface } from "node:readline";
import { rootCertificates } from "node:tls";

const PACKAGES = "/srv/packages/node_modules";
const HOME = "/srv/home";
const PROJECT = "/srv/project";
const CLAUDE_CODE = `${PACKAGES}/@anthropic-ai/claude-code-linux-${process.arch}/claude`;
const CODEX = `${PACKAGES}/@openai/codex/bin/codex.js`;

export function write(file, text) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text);
}

function editJson(file, change) {
  const data = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  write(file, JSON.stringify({ ...data, ...change(data) }, null, 2));
}

const withServer = (root, key, entry) => (data) => ({ [root]: { ...data[root], [key]: entry } });

/** Does what the user does in Codex's `/hooks`: records the hash that Codex itself gives each hook. */
async function trustCodexHooks() {
  const codex = spawn("node", [CODEX, "app-server"], { stdio: ["pipe", "pipe", "ignore"] });
  const send = (message) => codex.stdin.write(`${JSON.stringify(message)}\n`);
  send({ id: 1, method: "initialize", params: { clientInfo: { name: "roster-tests", version: "1" } } });
  for await (const line of createInterface({ input: codex.stdout })) {
    const { id, result } = JSON.parse(line);
    if (id === 1) {
      send({ method: "initialized" });
      send({ id: 2, method: "hooks/list", params: { cwds: [PROJECT] } });
    } else if (id === 2) {
      for (const { key, currentHash } of result.data[0].hooks) {
        appendFileSync(`${HOME}/.codex/config.toml`, `\n[hooks.state."${key}"]\ntrusted_hash = "${currentHash}"\n`);
      }
      codex.stdin.end();
    }
  }
}

export const HOSTS = {
  "claude-code": {
    managed: ["claude-code"],
    prepare() {
      editJson(`${HOME}/.claude.json`, () => ({ projects: { [PROJECT]: { hasTrustDialogAccepted: true } } }));
      const allow = ["Bash", "Write", "mcp__my-notes", "mcp__extra", "mcp__roster", "mcp__roster-discover"];
      editJson(`${HOME}/.claude/settings.json`, () => ({ permissions: { allow } }));
    },
    addServer(key, [command, ...args]) {
      editJson(`${HOME}/.claude.json`, withServer("mcpServers", key, { command, args }));
    },
    removeUserHooks: () => editJson(`${HOME}/.claude/settings.json`, () => ({ hooks: undefined })),
    start: (model) => ({
      line: [CLAUDE_CODE, "-p", "go", "--permission-mode", "default"],
      env: {
        ANTHROPIC_BASE_URL: model,
        ANTHROPIC_API_KEY: "none",
        ENABLE_TOOL_SEARCH: "false",
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      },
    }),
    tool: (server, tool) => ({ name: `mcp__${server}__${tool}`, input: {} }),
    shell: (command) => ({ name: "Bash", input: { command } }),
    write: (path) => ({ name: "Write", input: { file_path: path, content: "text\n" } }),
  },

  codex: {
    managed: ["codex"],
    failsOpen: true,
    prepare(model) {
      const provider = `name = "scripted"\nbase_url = "${model}/v1"\nwire_api = "responses"`;
      write(`${HOME}/.codex/config.toml`, `model_provider = "scripted"\n\n[model_providers.scripted]\n${provider}\n`);
    },
    addServer(key, [command, ...args]) {
      const launch = `command = "${command}"\nargs = ${JSON.stringify(args)}\nstartup_timeout_sec = 60`;
      const entry = `\n[mcp_servers.${key}]\n${launch}\ndefault_tools_approval_mode = "approve"\n`;
      appendFileSync(`${HOME}/.codex/config.toml`, entry);
    },
    trustHooks: trustCodexHooks,
    removeUserHooks: () => rmSync(`${HOME}/.codex/hooks.json`),
    // Its own sandbox cannot be set up inside ours.
    start: () => ({ line: ["node", CODEX, "exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", "go"] }),
    // It does not show the model the tools of MCP servers until a script asks for them.
    listTools: { script: 'text(ALL_TOOLS.filter((tool) => tool.name.startsWith("mcp__")))' },
    tool: (server, tool) => ({ name: `mcp__${server}__${tool}`.replaceAll("-", "_"), input: {} }),
    shell: (cmd) => ({ name: "exec_command", input: { cmd } }),
    write: (path) => ({ name: "apply_patch", input: `*** Begin Patch\n*** Add File: ${path}\n+text\n*** End Patch\n` }),
  },

  copilot: {
    managed: ["copilot", "copilot-hooks"],
    // Its list of allowed tools has a syntax of its own.
    granted: "my-notes-get-version",
    // It does not start on a machine with no certificates.
    prepare: () => write("/etc/ssl/certs/ca-certificates.crt", rootCertificates.join("\n")),
    addServer(key, [command, ...args]) {
      const entry = { type: "local", command, args, tools: ["*"] };
      editJson(`${HOME}/.copilot/mcp-config.json`, withServer("mcpServers", key, entry));
    },
    removeUserHooks: () => rmSync(`${HOME}/.copilot/hooks/roster.json`),
    start: (model) => ({
      line: [`${PACKAGES}/@github/copilot-linux-${process.arch}/copilot`, "-p", "go", "--allow-all-tools"],
      env: {
        COPILOT_OFFLINE: "true",
        COPILOT_PROVIDER_BASE_URL: `${model}/v1`,
        COPILOT_MODEL: "scripted",
        // With its cache, a session starts from the last one's tools and does not wait for the servers.
        COPILOT_MCP_TOOL_CACHE: "false",
      },
    }),
    tool: (server, tool) => ({ name: `${server}-${tool}`, input: {} }),
    shell: (command) => ({ name: "bash", input: { command, description: "A command" } }),
    write: (path) => ({ name: "create", input: { path, file_text: "text\n" } }),
  },

  gemini: {
    managed: ["gemini"],
    // Its managed settings admit either the shims or one router.
    shutsOutRouters: true,
    prepare() {
      editJson(`${HOME}/.gemini/trustedFolders.json`, () => ({ [PROJECT]: "TRUST_FOLDER" }));
      editJson(`${HOME}/.gemini/settings.json`, () => ({ security: { auth: { selectedType: "gemini-api-key" } } }));
    },
    addServer(key, [command, ...args]) {
      editJson(`${HOME}/.gemini/settings.json`, withServer("mcpServers", key, { command, args }));
    },
    removeUserHooks: () => editJson(`${HOME}/.gemini/settings.json`, () => ({ hooks: undefined })),
    start: (model) => ({
      line: ["node", `${PACKAGES}/.bin/gemini`, "-m", "gemini-2.5-flash", "--yolo", "-p", "go"],
      env: { GOOGLE_GEMINI_BASE_URL: model, GEMINI_API_KEY: "none" },
    }),
    tool: (server, tool) => ({ name: `mcp_${server}_${tool}`, input: {} }),
    shell: (command) => ({ name: "run_shell_command", input: { command } }),
    write: (path) => ({ name: "write_file", input: { file_path: path, content: "text\n" } }),
  },

  opencode: {
    prepare(model) {
      const folder = `${HOME}/.config/opencode`;
      const options = { baseURL: `${model}/v1`, apiKey: "none" };
      editJson(`${folder}/opencode.json`, () => ({
        model: "scripted/model",
        provider: { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { model: {} } } },
      }));
      // Beside any plugin, OpenCode installs this package, and offline it waits two minutes for that.
      const dependencies = { "@opencode-ai/plugin": "*" };
      editJson(`${folder}/package.json`, () => ({ dependencies }));
      editJson(`${folder}/package-lock.json`, () => ({ packages: { "": { dependencies } } }));
      symlinkSync(PACKAGES, `${folder}/node_modules`);
    },
    addServer(key, command) {
      editJson(`${HOME}/.config/opencode/opencode.json`, withServer("mcp", key, { type: "local", command }));
    },
    start: () => ({
      line: [`${PACKAGES}/opencode-linux-${process.arch}/bin/opencode`, "run", "go"],
      env: { OPENCODE_DISABLE_MODELS_FETCH: "1" },
    }),
    tool: (server, tool) => ({ name: `${server}_${tool}`, input: {} }),
    shell: (command) => ({ name: "bash", input: { command, description: "A command" } }),
    write: (path) => ({ name: "write", input: { filePath: path, content: "text\n" } }),
  },
};
