// A real registry on loopback, and scratch machines enrolled with it.

import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

const binary = (name) => join(process.env.ROSTER_TEST_BINARIES, name);
const scratch = (...names) => join(process.env.ROSTER_TEST_SCRATCH, ...names);

export const roster = binary("roster");

// Processes started after this find the registry through the environment.
export async function startRegistry() {
  const args = ["--listen", "127.0.0.1:0", "--plain-http", "--data-dir", scratch("registry")];
  const registry = spawn(binary("roster-server"), args, {
    env: { HOME: scratch() },
    stdio: ["ignore", "pipe", "ignore"],
  });
  const lines = createInterface({ input: registry.stdout });
  const [line] = await Promise.race([once(lines, "line"), once(lines, "close")]);
  if (!line) throw new Error("roster-server did not start");
  process.env.ROSTER_TEST_REGISTRY = line.replace("listening on ", "");
  return registry;
}

// Approves `entry` under a name of its own, and enrols a machine. Gives the name and that machine's variables.
export async function approve(entry, variables = {}) {
  const name = `s${randomUUID().slice(0, 8)}`;
  await admin("PUT", `/v1/servers/${name}`, entry);
  const { invite } = await admin("POST", "/v1/invites", {});
  const env = { PATH: process.env.PATH, HOME: scratch(name), ROSTER_SYSTEM_ROOT: scratch("system"), ...variables };
  mkdirSync(env.HOME);
  await promisify(execFile)(roster, ["enroll", invite], { env });
  return { name, env };
}

// An entry's grant of these tools and of every capability.
export function granting(tools) {
  return {
    capabilities: ["prompts", "resources", "sampling"],
    tools: Object.fromEntries(tools.map((tool) => [tool, "read"])),
  };
}

async function admin(method, route, body) {
  const token = readFileSync(scratch("registry", "admin.token"), "utf8").trim();
  const response = await fetch(process.env.ROSTER_TEST_REGISTRY + route, {
    method,
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${route} answered ${response.status}: ${await response.text()}`);
  return response.json();
}
