// Starts, follows and ends the demo's processes.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";

/** Enough for a first install over a slow network. */
const PATIENCE = 300_000;

const children = [];

/** Starts a process that `stopAll` ends. */
export function start(program, args, options) {
  const child = spawn(program, args, options);
  children.push({ child, closed: once(child, "close") });
  return child;
}

/** A shim's stderr closes only once its server has gone too. */
export async function stopAll() {
  for (const { child, closed } of children.splice(0).reverse()) {
    child.kill();
    await closed;
  }
}

/** Runs a line of shell to its end, and gives its output. */
export function shell(line, variables) {
  const env = { ...process.env, ...variables };
  return execFileSync("sh", ["-c", line], { env, encoding: "utf8", timeout: PATIENCE }).trim();
}

export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    if (error.code === "ESRCH") return false;
    throw error;
  }
}

export async function exitOf(pid) {
  const deadline = performance.now() + PATIENCE;
  while (isRunning(pid)) {
    if (performance.now() > deadline) throw new Error(`process ${pid} is still running`);
    await delay(1);
  }
}

export function commandLine(pid) {
  // Slim Linux images have no `ps`, and macOS has no /proc.
  const file = `/proc/${pid}/cmdline`;
  return existsSync(file) ? readFileSync(file, "utf8").replaceAll("\0", " ") : shell(`ps -ww -o command= -p ${pid}`);
}

/** The lines of a stream that nothing has taken yet. */
export class Lines {
  #lines = [];
  #closed = false;
  #wake = () => {};

  constructor(input) {
    const reader = createInterface({ input });
    reader.on("line", (line) => {
      this.#lines.push(line);
      this.#wake();
    });
    reader.on("close", () => {
      this.#closed = true;
      this.#wake();
    });
  }

  async take(what, isWanted) {
    const deadline = AbortSignal.timeout(PATIENCE);
    deadline.onabort = () => this.#wake();
    for (;;) {
      const index = this.#lines.findIndex(isWanted);
      if (index >= 0) return this.#lines.splice(index, 1)[0];
      if (this.#closed || deadline.aborted) throw new Error([`waited in vain for ${what}`, ...this.#lines].join("\n"));
      await new Promise((resolve) => {
        this.#wake = resolve;
      });
    }
  }

  clear() {
    this.#lines = [];
  }
}
