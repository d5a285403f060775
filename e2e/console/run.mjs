// Starts Chromium, and runs the story and the tour in it. Only scripts/console starts this.

import { createRequire } from "node:module";
import { join } from "node:path";
import { stopAll } from "../../scripts/lib/demo/processes.mjs";
import { story } from "./story.mjs";
import { tour } from "./tour.mjs";

const { chromium } = createRequire(join(process.env.ROSTER_TEST_PLAYWRIGHT, "package.json"))("playwright-core");

const browser = await chromium.launch({
  executablePath: process.env.ROSTER_TEST_CHROMIUM,
  args: [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    // The identity provider's own pages ask for a web font.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
try {
  await story(browser);
  await tour(browser, process.argv[2]);
} finally {
  await browser.close();
  await stopAll();
}
