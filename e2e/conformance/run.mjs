// Runs the suite and judges its results. `scripts/conformance` provides what it needs.
// Usage: node run.mjs [server | client [SCENARIO-PREFIX]]

import { spawn } from "node:child_process";
import { once } from "node:events";
import { globSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { dirname, join, relative } from "node:path";
import { text } from "node:stream/consumers";

import { serve } from "./front.mjs";
import { TOOLS } from "./offerings.mjs";
import { approve, granting, roster, startRegistry } from "./organisation.mjs";

const REVISIONS = ["2025-11-25", "2026-07-28"];
// Servers of the first revision with OAuth publish less metadata, or none.
const FIRST_SIGN_INS = ["auth/2025-03-26-oauth-metadata-backcompat", "auth/2025-03-26-oauth-endpoint-fallback"];
const packages = process.env.ROSTER_TEST_CONFORMANCE;
const suite = join(packages, "node_modules/@modelcontextprotocol/conformance");
const yaml = createRequire(join(packages, "package.json"))("yaml");
const here = (name) => join(import.meta.dirname, name);
const [only, prefix = ""] = process.argv.slice(2);

const failures = [];
const registry = await startRegistry();
try {
  if (only !== "client") await testServers();
  if (only !== "server") await testClient();
} finally {
  registry.kill();
}
process.exitCode = judge() ? 0 : 1;

// The same server, through the same front: alone, behind the shim, and behind the shim and the bridge.
async function testServers() {
  const alone = await serve(process.execPath, [here("server.mjs")], {});
  const grant = granting(Object.keys(TOOLS));
  const entries = {
    local: { command: process.execPath, args: [here("server.mjs")], version: "1", ...grant },
    remote: { url: alone.url, ...grant },
  };
  for (const revision of REVISIONS) {
    const run = (leg, { url }) => conformance(`${leg} ${revision}`, ["server", "--url", url, "--requirements", revision]);
    const through = async ([leg, entry]) => {
      const { name, env } = await approve(entry);
      const front = await serve(roster, ["run", name], env);
      const { checks } = await run(leg, front);
      await front.stop();
      return [leg, checks];
    };
    const baseline = await run("alone", alone);
    const required = new Set(requirements(revision).server);
    for (const [check, { scenario, status, why }] of baseline.checks) {
      if (required.has(scenario) && isBad(status)) failures.push({ name: `alone ${revision} ${check}`, why });
    }
    for (const scenario of required) {
      if (!baseline.scenarios.has(scenario)) failures.push({ name: `alone ${revision} ${scenario}`, why: baseline.output });
    }
    for (const [leg, checks] of await Promise.all(Object.entries(entries).map(through))) {
      const all = new Set([...baseline.checks.keys(), ...checks.keys()]);
      const different = [...all].filter((check) => checks.get(check)?.status !== baseline.checks.get(check)?.status);
      for (const check of different) {
        const [before, after] = [baseline.checks.get(check), checks.get(check)];
        failures.push({ name: `${leg} ${revision} ${check}`, why: `${before?.status} alone, ${after?.status} here: ${after?.why}` });
      }
      const passed = [...checks.values()].filter(({ status }) => status === "SUCCESS").length;
      console.log(`${leg} ${revision}: ${all.size - different.length} of ${all.size} checks as without Roster, ${passed} passed`);
    }
    console.log(`alone ${revision}: ${baseline.scenarios.size} scenarios, ${required.size} of them required`);
  }
  await alone.stop();
}

async function testClient() {
  const queue = REVISIONS.flatMap((revision) => clientScenarios(revision).map((scenario) => [revision, scenario]));
  queue.push(...FIRST_SIGN_INS.filter((name) => name.startsWith(prefix)).map((name) => ["2025-03-26", name]));
  const [total, before] = [queue.length, failures.length];
  if (total === 0) throw new Error(`no client scenario starts with ${prefix}`);
  const command = `${process.execPath} ${relative(".", here("client.mjs"))}`;
  const work = async ([revision, scenario]) => {
    const args = ["client", "--command", command, "--scenario", scenario, "--spec-version", revision];
    const { checks, code, output, log } = await conformance(`client ${revision} ${scenario}`, args);
    const bad = [...checks.values()].filter(({ status }) => isBad(status));
    failures.push(...bad.map(({ id, why }) => ({ name: `client ${revision} ${scenario}:${id}`, why: `${why}\n${log}` })));
    const wentWrong = code !== 0 || checks.size === 0 || log.includes("wrong outcome");
    if (bad.length === 0 && wentWrong) failures.push({ name: `client ${revision} ${scenario}`, why: output + log });
  };
  // This one measures a delay, so it runs by itself.
  for (const timed of queue.filter(([, scenario]) => scenario === "sse-retry")) await work(timed);
  const rest = queue.filter(([, scenario]) => scenario !== "sse-retry").values();
  const worker = async () => {
    for (const next of rest) await work(next);
  };
  await Promise.all(Array.from({ length: Math.min(availableParallelism(), 4) }, worker));
  const failed = new Set(failures.slice(before).map(({ name }) => name.split(":")[0]));
  console.log(`client: ${total - failed.size} of ${total} scenarios passed`);
}

function requirements(revision) {
  return yaml.parse(readFileSync(join(suite, "requirements", `${revision}.yaml`), "utf8"));
}

// All that the revision requires, and the unscored ones that are not of an extension.
function clientScenarios(revision) {
  const { client, not_scored: unscored } = requirements(revision);
  const more = unscored.filter(({ leg, reason }) => leg === "client" && reason !== "extension");
  return [...client, ...more.map(({ scenario }) => scenario)].filter((name) => name.startsWith(prefix));
}

// Gives each check under `SCENARIO:ID`. One that repeats keeps its first bad status.
async function conformance(label, args) {
  const folder = join(process.env.ROSTER_TEST_SCRATCH, "results", label.replaceAll(/[ /]/g, "_"));
  const program = ["--require", here("../fixtures/loopback.cjs"), join(suite, "dist/index.js")];
  const child = spawn(process.execPath, [...program, ...args, "--output-dir", folder], { stdio: ["ignore", "pipe", "pipe"] });
  const [[code], ...output] = await Promise.all([once(child, "exit"), text(child.stdout), text(child.stderr)]);
  const [checks, scenarios] = [new Map(), new Set()];
  for (const file of globSync("**/checks.json", { cwd: folder })) {
    const scenario = dirname(file).replace(/^server-/, "").replace(/-\d{4}-\d\d-\d\dT.*/, "");
    scenarios.add(scenario);
    for (const { id, status, errorMessage, description } of JSON.parse(readFileSync(join(folder, file), "utf8"))) {
      const check = `${scenario}:${id}`;
      if (status !== "INFO" && !isBad(checks.get(check)?.status)) checks.set(check, { scenario, id, status, why: errorMessage ?? description });
    }
  }
  const log = globSync("**/stderr.txt", { cwd: folder }).map((file) => readFileSync(join(folder, file), "utf8"));
  return { checks, scenarios, code, output: output.join(""), log: log.join("") };
}

function isBad(status) {
  return status === "FAILURE" || status === "WARNING";
}

function judge() {
  const lines = readFileSync(here("expected-failures.txt"), "utf8").split("\n").filter((line) => line && !line.startsWith("#"));
  const excuses = (line, { name }) => new RegExp(`^${line.replaceAll("*", ".*")}(:.*)?$`).test(name);
  const unexpected = failures.filter((failure) => !lines.some((line) => excuses(line, failure)));
  const stale = only ? [] : lines.filter((line) => !failures.some((failure) => excuses(line, failure)));
  for (const { name, why } of unexpected) console.error(`FAILED ${name}\n  ${why}`);
  for (const line of stale) console.error(`STALE ${line}\n  it passes now: remove it from expected-failures.txt and the docs`);
  console.log(`${failures.length - unexpected.length} expected failures, ${unexpected.length} unexpected`);
  return unexpected.length + stale.length === 0;
}
