// A real registry on loopback, its identity provider, and the browser's way in.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { Lines, start } from "../../scripts/lib/demo/processes.mjs";

/** @param {string} name */
export const binary = (name) => join(process.env.ROSTER_TEST_BINARIES, name);
/** @param {string} name */
export const fixture = (name) => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

export class Registry {
  /** @param {string} name Of its data folder. */
  constructor(name) {
    this.folder = join(process.env.HOME, name);
  }

  /**
   * Starts it, in place of any earlier process.
   * @param {{flags?: string[], daysAgo?: number}} options
   */
  async start({ flags = [], daysAgo = 0 } = {}) {
    if (this.process?.kill()) await once(this.process, "exit");
    const clock = daysAgo && {
      LD_PRELOAD: process.env.ROSTER_TEST_FAKETIME,
      FAKETIME: `-${Math.round(daysAgo * 86_400)}`,
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
      NO_FAKE_STAT: "1",
    };
    const args = ["--listen", "127.0.0.1:0", "--plain-http", "--data-dir", this.folder, ...flags];
    const options = { env: { HOME: process.env.HOME, ...clock }, stdio: ["ignore", "pipe", "ignore"] };
    this.process = start(binary("roster-server"), args, options);
    const line = await new Lines(this.process.stdout).take("the registry", (text) => text.startsWith("listening"));
    this.url = line.replace("listening on ", "");
    this.token = readFileSync(join(this.folder, "admin.token"), "utf8").trim();
  }

  /**
   * A call of the API that must succeed.
   * @param {string} method
   * @param {string} route
   * @param {object} [body]
   * @param {string} [token]
   */
  async call(method, route, body, token = this.token) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(this.url + route, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, `${route} answered ${response.status}: ${text}`);
    return JSON.parse(text);
  }

  /**
   * A page in a fresh profile. Its `faults` are what the console's policy blocked, and any dialog.
   * @param {import("playwright-core").Browser} browser
   */
  async open(browser) {
    const page = await browser.newPage({ baseURL: this.url, viewport: { width: 1360, height: 860 } });
    page.setDefaultTimeout(120_000);
    const faults = [];
    page.on("console", (message) => {
      if (/Content.Security.Policy/.test(message.text())) faults.push(message.text());
    });
    page.on("dialog", (dialog) => {
      faults.push(`a dialog: ${dialog.message()}`);
      dialog.dismiss();
    });
    return { page, faults };
  }
}

/**
 * Signs in from the sign-in page, by keyboard.
 * @param {import("playwright-core").Page} page
 * @param {string} token
 */
export async function signIn(page, token) {
  await page.getByLabel("Token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).waitFor();
}

/**
 * Starts the provider, and gives the registry's flags for it.
 * @param {Record<string, string[]>} people Each account's groups.
 */
export async function startProvider(people) {
  const provider = start(process.execPath, [fixture("identity_provider.mjs"), process.env.ROSTER_TEST_NODE_CLIENTS]);
  provider.stdout.resume();
  const lines = new Lines(provider.stderr);
  const issuer = (await lines.take("the provider", (line) => line.startsWith("issuer "))).slice("issuer ".length);
  provider.stdin.write(`${JSON.stringify({ people })}\n`);
  await lines.take("its people", (line) => line === "changed");
  return ["--oidc-issuer", issuer, "--oidc-client-id", "roster", "--oidc-client-secret", "a secret: with+marks"];
}
