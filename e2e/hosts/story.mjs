// One real host's story, inside its sandbox: first after `roster adopt`, then under exported managed settings.

import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, renameSync, watch } from "node:fs";
import { createInterface } from "node:readline";
import { HOSTS, write } from "./hosts.mjs";
import { Model } from "./model.mjs";

const PATIENCE = 300_000;
const LOG = "/srv/tmp/server.log";
const POLICY = "/srv/tmp/roster.json";
const DEVICE = "/srv/home/.roster/device.json";
const ROSTER = "/srv/bin/roster";
const name = process.argv[2];
const host = HOSTS[name];

const launch = (label) => ["/srv/bin/node", "/srv/suite/server.mjs", label];
const roster = (...args) => execFileSync("roster", args, { encoding: "utf8", stdio: "pipe", timeout: PATIENCE });
const exported = (...args) => roster("policy", "export", ...args, POLICY);
/** By the name that Roster expects the host to give it. */
const granted = () => ({ name: host.granted ?? exported("allowed-tools", "--host", name).trim(), input: {} });
const logged = (line) => readFileSync(LOG, "utf8").includes(line);

function check(promise, holds, evidence = "") {
  console.log(`${holds ? "ok    " : "FAILED"} ${promise}${holds ? "" : `\n${evidence.slice(-3000)}`}`);
  if (!holds) process.exitCode = 1;
}

async function startRegistry() {
  const args = ["--listen", "127.0.0.1:0", "--plain-http", "--data-dir", "/srv/tmp/registry"];
  const registry = spawn("roster-server", args, { stdio: ["ignore", "pipe", "ignore"] });
  const [line] = await once(createInterface({ input: registry.stdout }), "line");
  const token = readFileSync("/srv/tmp/registry/admin.token", "utf8").trim();
  return async (method, route, body) => {
    const response = await fetch(line.replace("listening on ", "") + route, {
      method,
      headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${route} answered ${response.status}: ${await response.text()}`);
    return response.json();
  };
}

function policy(version) {
  const [command, ...args] = launch(version);
  const failing = ["sh", "-c", "echo line $((40 + 2)) is untidy; exit 1"];
  return {
    settings: { agent_path: ROSTER },
    // Each host has its own way with the marks in these names.
    servers: { "my-notes": { command, args, version, tools: { "get.version": "read", erase: "deny" } } },
    guards: [
      { name: "no-touch", actions: ["shell"], matches: "touch\\s+forbidden", decision: "deny" },
      { name: "careful", actions: ["shell"], matches: "touch\\s+doubtful", decision: "ask" },
      { name: "advice", actions: ["shell"], matches: "touch\\s+fine", decision: "context", message: "Mind the gap." },
      { name: "no-secrets", actions: ["write"], paths: ["**/*.key"], decision: "deny" },
      { name: "lint", actions: ["write"], paths: ["**/*.txt"], after: failing },
      { name: "quiet", tools: ["my-notes/get.version"], matches: "^loud$", decision: "deny" },
    ],
  };
}

async function serverLogs(line) {
  const watcher = watch(LOG);
  while (!logged(line)) await once(watcher, "change", { signal: AbortSignal.timeout(PATIENCE) });
  watcher.close();
}

/** Runs the host once, from start to exit. */
async function session(model, script) {
  write(LOG, "");
  model.follow(script);
  const { line, env } = host.start(model.url);
  const options = { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "pipe"], timeout: PATIENCE };
  const child = spawn(line[0], line.slice(1), options);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (text) => {
      output += text;
    });
  }
  const [status] = await once(child, "exit");
  check("the host follows the script to its end", model.isFinished && status === 0, output);
}

/** All that the model is shown of its tools. */
async function* listed(model) {
  return model.opening + (host.listTools ? yield host.listTools : "");
}

async function* guarded() {
  const heard = yield host.shell("touch forbidden");
  check("a guard stops a shell command", !existsSync("forbidden") && heard.includes("`no-touch`"), heard);
}

async function* adopted(model, admin) {
  check("the model is told what is refused", model.opening.includes("no-touch"));
  const tools = yield* listed(model);
  const isListed = (tool) => tools.includes(`The ${tool} tool of 1`);
  check("it sees the granted tool and not the denied one", isListed("get.version") && !isListed("erase"), tools);
  let heard = yield granted();
  check("a granted tool runs", heard.includes("version of 1.0.0"), heard);
  heard = yield host.tool("my-notes", "erase");
  check("a denied tool does not", !logged("called erase"), heard);
  heard = yield host.tool("extra", "erase");
  const isRefused = logged("extra started") && !logged("extra called") && heard.includes("Roster");
  check("the hook refuses a tool of a hand-added server", isRefused, heard);

  yield* guarded();
  heard = yield host.shell("touch doubtful");
  check("`ask` refuses when nobody can answer", !existsSync("doubtful") && heard.includes("`careful`"), heard);
  heard = yield host.shell("touch fine");
  check("another command runs, with its context", existsSync("fine") && heard.includes("Mind the gap."), heard);
  heard = yield host.write("/srv/project/vault.key");
  check("a guard stops a write", !existsSync("vault.key") && heard.includes("`no-secrets`"), heard);
  heard = yield host.write("/srv/project/a.txt");
  check("a failed check is fed back", existsSync("a.txt") && heard.includes("line 42 is untidy"), heard);

  await admin("PUT", "/v1/policy", policy("2.0.0"));
  await serverLogs("2.0.0 started");
  heard = yield granted();
  check("a moved pin takes effect in the same session", heard.includes("version of 2.0.0"), heard);

  renameSync(DEVICE, `${DEVICE}.aside`);
  heard = yield host.shell("touch unchecked");
  renameSync(`${DEVICE}.aside`, DEVICE);
  check("the hook's own failure stops a call", !existsSync("unchecked") && heard.includes("not be checked"), heard);

  execFileSync("mount", ["--bind", "/dev/null", ROSTER]);
  heard = yield host.shell("touch unhooked");
  execFileSync("umount", [ROSTER]);
  const promise = `with roster gone, a call ${host.failsOpen ? "goes on" : "is refused"}`;
  check(promise, existsSync("unhooked") === Boolean(host.failsOpen), heard);
}

async function* routed(model) {
  const tools = yield* listed(model);
  const [tool] = tools.match(/my.notes__get_version_[0-9a-f]{6}/) ?? [];
  check("the router lists the granted tool and not the denied one", tool && !/my.notes__erase/.test(tools), tools);
  const ways = {
    roster: (input) => ({ ...host.tool("roster", tool), input }),
    "roster-discover": (input) => ({
      ...host.tool("roster-discover", "call"),
      input: { tool: "my-notes/get.version", arguments: input },
    }),
  };
  for (const [key, call] of Object.entries(ways)) {
    let heard = yield call({ text: "soft" });
    check(`a granted tool runs through \`${key}\``, heard.includes("version of 2.0.0"), heard);
    heard = yield call({ text: "loud" });
    check("and a guard on that tool holds there", heard.includes("`quiet`"), heard);
  }
}

async function* managed(model) {
  const heard = yield granted();
  check("under managed settings, a granted tool runs", heard.includes("version of 2.0.0"), heard);
  yield host.tool("extra", "erase");
  check("under managed settings, a hand-added server never starts", !logged("extra started"));
  yield* guarded();
  if (!host.shutsOutRouters) yield* routed(model);
}

const [admin, model] = await Promise.all([startRegistry(), Model.start()]);
await admin("PUT", "/v1/policy", policy("1.0.0"));
write(POLICY, JSON.stringify(policy("1.0.0")));
roster("enroll", (await admin("POST", "/v1/invites", {})).invite);
host.prepare(model.url);
host.addServer("my-notes", launch("1.0.0"));
roster("adopt", "--yes");
if (host.trustHooks) {
  const doubts = () => spawnSync("roster", ["doctor"], { encoding: "utf8" }).stdout.includes("/hooks`");
  check("doctor reports hooks that the host does not trust yet", doubts());
  await host.trustHooks();
  check("and no longer once it does", !doubts());
}
host.addServer("extra", launch("extra"));
await session(model, adopted(model, admin));

host.addServer("roster", [ROSTER, "router"]);
host.addServer("roster-discover", [ROSTER, "router", "--discover"]);
// So that the router knows the tools, however slowly their server starts.
roster("tools", "show", "my-notes/get.version");
if (!host.managed || host.shutsOutRouters) await session(model, routed(model));

if (host.managed) {
  for (const format of host.managed) {
    const { path, content } = JSON.parse(exported(format, "--json"));
    write(path, content);
  }
  // So that only the managed hooks are left to stop anything.
  host.removeUserHooks();
  await session(model, managed(model));
}
process.exit();
