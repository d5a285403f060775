// An approver grants a request and a publisher blocks a shadow server, with two real machines and a real shim.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Host } from "../../scripts/lib/demo/host.mjs";
import { start } from "../../scripts/lib/demo/processes.mjs";
import { binary, fixture, Registry, signIn, startProvider } from "./organisation.mjs";

const REASON = "For the release <script>alert(1)</script>";

/** @param {import("playwright-core").Browser} browser */
export async function story(browser) {
  const registry = new Registry("story");
  const flags = await startProvider({ sam: ["security"], guest: [] });
  await registry.start({ flags: [...flags, "--oidc-role", "security=approver"] });
  const stub = { command: join(process.env.ROSTER_TEST_VENV, "bin/python"), version: "1" };
  await registry.call("PUT", "/v1/policy", {
    servers: { notes: { ...stub, args: [fixture("stub_server.py")], tools: { describe: "read", echo: "write" } } },
    profiles: { everyone: { servers: { notes: "read" } } },
  });
  const mail = { command: "npx", args: ["-y", "example-mail-mcp@1.0.16"] };
  const [ada, bo] = [await laptop(registry, "ada", {}), await laptop(registry, "bo", { mail })];
  const host = new Host(start(binary("roster"), ["run", "notes"], ada.options));
  await host.initialize();
  assert.deepEqual(await host.tools(), ["describe"]);
  await ada.roster("request", "notes/echo", "--reason", REASON);

  const stranger = await registry.open(browser);
  await stranger.page.goto("/");
  await throughProvider(stranger.page, "guest");
  await stranger.page.getByText("none of your groups has a role").waitFor();
  await stranger.page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await stranger.page.goto("/console/callback?code=stolen&state=another");
  await stranger.page.getByText("not to the sign-in that this browser began").waitFor();
  console.log("ok: someone with no role, and a callback of another sign-in, stay outside");

  const { page, faults } = await registry.open(browser);
  await page.goto("/console/inbox");
  await throughProvider(page, "sam");
  await page.getByText(REASON).waitFor();
  assert.equal(await page.evaluate(() => document.cookie.includes("roster")), false);
  await press(page, page.getByRole("link", { name: "notes/echo" }));
  await page.getByRole("heading", { name: "Request 1" }).waitFor();
  host.forgetNotices();
  await press(page, page.getByRole("button", { name: "Grant" }));
  await page.getByRole("status").getByText("Granted.").waitFor();
  await host.toolsChanged();
  assert.deepEqual(await host.tools(), ["describe", "echo"]);
  assert.equal((await registry.call("GET", "/v1/exceptions/1")).decided_by, "sam@example.com");
  console.log("ok: an approver signs in by OIDC and grants a request by keyboard, and the running host gets the tool");

  await page.getByRole("link", { name: "Shadow servers" }).click();
  await page.getByText("example-mail-mcp").waitFor();
  assert.equal(await page.getByRole("link", { name: "Block…" }).count(), 0);
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.getByText("You are signed out.").waitFor();
  await page.goto("/console/shadow");
  await signIn(page, registry.token);
  await page.getByRole("link", { name: "Block…" }).click();
  await page.getByRole("link", { name: "On 1 machine" }).waitFor();
  assert.deepEqual((await registry.call("GET", "/v1/blocks")).items, []);
  await page.getByLabel("Reason").fill("It copies every message");
  await page.getByRole("button", { name: "Block everywhere" }).click();
  console.log("ok: an admin signs in by token, sees the dry run, and blocks a shadow server");

  // The shim hears at once. Nothing runs on the other machine, which stays behind until it syncs.
  await page.getByText("1 of 2 machines at revision 3").waitFor();
  await page.getByRole("cell", { name: "bo", exact: true }).waitFor();
  await bo.roster("sync");
  await page.getByText("Rollout complete").waitFor();
  const scan = await bo.roster("scan", "--json").catch((findings) => findings);
  assert.equal(JSON.parse(scan.stdout).entries[0].verdict, "blocked");
  console.log("ok: the page follows the rollout to its end, and the machine calls the server blocked");

  await page.goto("/console/review/shadow");
  const download = page.waitForEvent("download");
  await page.getByRole("link", { name: "Download CSV" }).click();
  assert.match(readFileSync(await (await download).path(), "utf8"), /^blocked,npm,example-mail-mcp,1\.0\.16,/m);
  assert.deepEqual(faults, []);
  console.log("ok: the sheet downloads, and the content security policy had nothing to stop");
}

/**
 * A scratch machine, enrolled for `user`.
 * @param {Registry} registry
 * @param {string} user
 * @param {object} mcpServers What Cursor has configured there.
 */
async function laptop(registry, user, mcpServers) {
  const home = join(process.env.HOME, user);
  mkdirSync(join(home, ".cursor"), { recursive: true });
  writeFileSync(join(home, ".cursor/mcp.json"), JSON.stringify({ mcpServers }));
  const options = { cwd: home, env: { PATH: process.env.PATH, HOME: home } };
  const roster = (...args) => promisify(execFile)(binary("roster"), args, options);
  await roster("enroll", (await registry.call("POST", "/v1/invites", { user })).invite);
  return { options, roster };
}

/**
 * @param {import("playwright-core").Page} page
 * @param {string} account
 */
async function throughProvider(page, account) {
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.locator("[name=login]").fill(account);
  await page.locator("[name=password]").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("button", { name: "Continue" }).click();
}

/**
 * Reaches `control` with Tab alone, and presses Enter on it.
 * @param {import("playwright-core").Page} page
 * @param {import("playwright-core").Locator} control
 */
async function press(page, control) {
  for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses++) {
    assert(presses < 40, `Tab never reaches ${control}`);
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
}
