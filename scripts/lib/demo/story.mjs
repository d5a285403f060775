// The story that scripts/demo tells. Each line that it prints after a step is something it saw.
// Usage: node story.mjs POLICY, in a scratch HOME, with both binaries on PATH.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, openSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Host } from "./host.mjs";
import { commandLine, exitOf, isRunning, Lines, shell, start, stopAll } from "./processes.mjs";

const GRANTED = ["list_directory", "read_text_file"];
const NOTE = "Hello from the project folder.";
const API = 'curl -sSf --cacert roster-data/ca.pem -H "Authorization: Bearer $(cat roster-data/admin.token)"';

const policy = readFileSync(process.argv[2], "utf8");
process.chdir(process.env.HOME);
mkdirSync("project");
const project = realpathSync("project");
const [note, forbidden] = [join(project, "note.txt"), join(project, "new.txt")];
let steps = 0;

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.on(signal, () => stopAll().then(() => process.exit(1)));
}
try {
  await story();
} catch (error) {
  console.error(`\nerror: the demo failed at step ${steps}: ${error.message}`);
  process.exitCode = 1;
} finally {
  await stopAll();
}

async function story() {
  step("The registry starts, with no configuration");
  const url = await startRegistry();
  const api = (args) => {
    typed(`api ${args}`);
    return shell(`${API} ${args}`, { URL: url });
  };
  const publish = (args, revision) => assert.equal(JSON.parse(saw(api(args))).revision, revision);
  typed(`api() { ${API} "$@"; }`);

  step("The admin publishes examples/roster.yaml over HTTPS");
  writeFileSync("roster.yaml", policy);
  publish("-X PUT $URL/v1/policy --data-binary @roster.yaml", 1);

  step("A developer enrols with an invite");
  const { invite } = JSON.parse(api(`$URL/v1/invites -d '{"user": "ada@example.com"}'`));
  typed('roster enroll "$INVITE"');
  assert.match(saw(shell('roster enroll "$INVITE"', { INVITE: invite })), /Revision 1 grants 1 server/);

  step("Their AI tool starts the shim, which installs the pinned server, and reads a file");
  writeFileSync(note, NOTE);
  typed("roster run files");
  const host = new Host(start("roster", ["run", "files"], { cwd: project }));
  saw(`the shim is process ${host.shim.pid}`);
  await host.initialize();
  const first = await serverOf(host, "2026.8.31");
  await readNote(host);

  step("write_file is not in the policy, so it is hidden and refused");
  await refuse(host, "write_file", { path: forbidden, content: "x" });

  step("The admin moves the pin to 2.3.0, and a new process serves the same connection");
  writeFileSync("roster.yaml", policy.replace("version: 2026.8.31", "version: 2.3.0"));
  host.forgetNotices();
  const moved = performance.now();
  publish("-X PUT $URL/v1/policy --data-binary @roster.yaml", 2);
  const second = await serverOf(host, "2.3.0");
  saw(`the host got ${await host.toolsChanged()} after ${since(moved)}, the install included`);
  assert.ok(second !== first && !isRunning(first), "the old server is still running");
  saw(`process ${first} is gone`);
  await readNote(host);

  step("copy_file, which 2.3.0 adds, is refused too");
  await refuse(host, "copy_file", { source: note, destination: forbidden });

  step("The admin removes the server, and it is killed");
  host.forgetNotices();
  const removed = performance.now();
  publish("-X DELETE $URL/v1/servers/files", 3);
  await exitOf(second);
  saw(`process ${second} was gone ${since(removed)} after curl started`);
  saw(`the host got ${await host.toolsChanged()}`);
  await expectTools(host, []);
  await refuse(host, "read_text_file", { path: note });
  assert.equal(host.shim.exitCode, null, "the shim has exited");
  saw(`the shim, process ${host.shim.pid}, is still connected`);

  console.log(`\nAll ${steps} steps went as promised.`);
}

async function startRegistry() {
  typed("roster-server --listen 127.0.0.1:0");
  const stdio = ["ignore", "pipe", openSync("registry.log", "w")];
  const registry = start("roster-server", ["--listen", "127.0.0.1:0"], { stdio });
  const ready = new Lines(registry.stdout).take("the registry", (line) => line.startsWith("listening on https://"));
  const line = await ready.catch((error) => {
    throw new Error(`${error.message}\n${readFileSync("registry.log", "utf8")}`);
  });
  return saw(line).split(" ").at(-1);
}

/** The version comes from the package that the process runs, since a server's own word proves nothing. */
async function serverOf(host, expected) {
  const pid = await host.nextServer();
  const folder = /\.roster\/store\/.*\/server-filesystem/.exec(commandLine(pid))?.[0];
  assert.ok(folder, `process ${pid} does not run from Roster's store`);
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json")));
  saw(`process ${pid} runs ${name} ${version}`);
  assert.equal(version, expected);
  return pid;
}

async function expectTools(host, expected) {
  const tools = await host.tools();
  saw(`tools/list: ${JSON.stringify(tools)}`);
  assert.deepEqual(tools, expected);
}

async function readNote(host) {
  await expectTools(host, GRANTED);
  const answer = await host.call("read_text_file", { path: note });
  const text = answer.result?.content[0].text;
  saw(`read_text_file: ${JSON.stringify(text ?? answer)}`);
  assert.equal(text, NOTE);
}

async function refuse(host, tool, args) {
  const { error } = await host.call(tool, args);
  assert.ok(error, `${tool} was not refused`);
  saw(`${tool}: error ${error.code}: ${error.message}`);
  assert.equal(error.code, -32602);
  assert.match(error.message, /is not granted/);
  if (Object.values(args).includes(forbidden)) {
    assert.ok(!existsSync(forbidden), "a file was written");
    saw("no file appeared");
  }
}

function step(title) {
  console.log(`\n${++steps}. ${title}`);
}

function typed(line) {
  console.log(`   $ ${line}`);
}

function saw(text) {
  console.log(`   ${text}`);
  return text;
}

function since(moment) {
  return `${Math.round(performance.now() - moment).toLocaleString("en")} ms`;
}
