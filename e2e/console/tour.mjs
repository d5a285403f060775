// Visits every page, empty and full, wide and narrow. None may scroll sideways or have a control without a label.

import assert from "node:assert/strict";
import { join } from "node:path";
import { Registry, signIn } from "./organisation.mjs";
import { fill } from "./sample.mjs";

const SCREENS = { wide: { width: 1360, height: 860 }, narrow: { width: 390, height: 844 } };
const SECTIONS = ["inbox", "servers", "shadow", "blocks", "devices", "rollout", "review", "audit"];

/**
 * @param {import("playwright-core").Browser} browser
 * @param {string} pictures The folder for screenshots, or empty for none.
 */
export async function tour(browser, pictures) {
  let visited = 0;
  /** Checks the page that is open, and saves it as `name`. */
  const inspect = async (page, name) => {
    for (const [screen, size] of Object.entries(SCREENS)) {
      await page.setViewportSize(size);
      for (const colorScheme of pictures ? ["light", "dark"] : []) {
        await page.emulateMedia({ colorScheme });
        await page.screenshot({ path: join(pictures, `${name}-${screen}-${colorScheme}.png`), fullPage: true });
      }
      assert.deepEqual(await page.evaluate(flaws), [], `${name}, ${screen}`);
    }
    visited++;
  };
  const visit = async (page, name, path) => {
    assert.equal((await page.goto(path)).status(), 200, path);
    await inspect(page, name);
  };

  const empty = new Registry("empty");
  await empty.start();
  const first = await empty.open(browser);
  await visit(first.page, "sign-in", "/");
  await signIn(first.page, empty.token);
  await inspect(first.page, "empty-overview");
  for (const section of SECTIONS) await visit(first.page, `empty-${section}`, `/console/${section}`);

  const registry = new Registry("sample");
  const { token, device } = await fill(registry);
  const { page, faults } = await registry.open(browser);
  await page.goto("/");
  await signIn(page, token);
  await inspect(page, "overview");
  await page.goto("/console/review");
  const queries = await page.locator("main a").evaluateAll((links) => links.map((link) => link.pathname));
  await page.goto("/console/audit?action=policy.replace");
  const row = await page.locator("tbody a").first().getAttribute("href");
  const pages = {
    ...Object.fromEntries(SECTIONS.map((section) => [section, `/console/${section}`])),
    ...Object.fromEntries(queries.map((path) => [`review-${path.split("/").pop()}`, path])),
    rollout: "/console/rollout?still=1",
    "review-who-server": "/console/review/who?server=tracker",
    "review-misspelt": "/console/review/drift?group=plaform",
    "review-budget": "/console/review/budget?max_tokens=100",
    server: "/console/servers/wiki",
    changes: "/console/servers/wiki/changes",
    device: `/console/devices/${device}`,
    request: "/console/requests/3",
    proposal: "/console/proposals/1",
    block: "/console/block",
    "block-preview": "/console/block/preview?kind=npm&target=@example/wiki-mcp",
    "audit-row": row,
    approve: "/console/approve?name=mail&kind=npm&target=example-mail-mcp&version=1.0.16",
  };
  for (const [name, path] of Object.entries(pages)) await visit(page, name, path);
  await page.getByRole("button", { name: "Show the plan" }).click();
  await page.getByRole("alert").waitFor();
  await inspect(page, "approve-refused");
  await page.getByLabel("Tools that only read").fill("list_messages");
  await page.getByRole("button", { name: "Show the plan" }).click();
  await page.getByRole("button", { name: "Propose" }).waitFor();
  await inspect(page, "approve-preview");
  assert.deepEqual([...first.faults, ...faults], []);
  console.log(`ok: ${visited} pages fit a wide and a narrow screen, and label their controls`);
}

/** Runs in the page. */
function flaws() {
  const { scrollWidth, clientWidth } = document.documentElement;
  const controls = [...document.querySelectorAll("input:not([type=hidden]), select, textarea")];
  return [
    scrollWidth > clientWidth && `it is ${scrollWidth} pixels wide`,
    getComputedStyle(document.body).margin !== "0px" && "it has no stylesheet",
    ...controls.map((control) => control.labels.length !== 1 && `${control.name} has no label of its own`),
  ].filter(Boolean);
}
