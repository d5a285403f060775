// The `auth/` scenarios: a user who runs `roster auth` whenever a call's error says to.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { Host } from "./host.mjs";
import { approve, granting, roster } from "./organisation.mjs";

const MOST_SIGN_INS = 3;
const METADATA_DOCUMENT = "https://conformance-test.local/client-metadata.json";

// The suite lets a client end in any way here, so the reason is checked on this side.
const REFUSALS = {
  "auth/iss-normalized": /where it should name/,
  "auth/iss-supported-missing": /names no issuer where it should name/,
  "auth/iss-unexpected": /where it should name/,
  "auth/iss-wrong-issuer": /where it should name/,
  "auth/metadata-issuer-mismatch": /publishes the metadata of the issuer/,
  "auth/resource-mismatch": /claims to be another resource/,
  "auth/scope-retry-limit": /needs more access/,
};

export async function runSignInScenario(scenario, url, revision, context) {
  const oauth = {
    ...(scenario === "auth/basic-cimd" && { client_id: METADATA_DOCUMENT }),
    ...(context.client_secret && { client_id: context.client_id, client_secret: `\${CLIENT_SECRET}` }),
  };
  const machine = await approve(
    { url, oauth, ...granting(["test-tool"]) },
    { CLIENT_SECRET: context.client_secret ?? "" },
  );
  const failure = await useServer(machine, revision).catch((error) => error.message);
  const expected = REFUSALS[scenario];
  if (expected ? !expected.test(failure ?? "") : failure) {
    throw new Error(`wrong outcome: expected ${expected ?? "success"}, got ${failure ?? "success"}`);
  }
}

async function useServer(machine, revision) {
  for (let signIns = 0; ; signIns++) {
    const host = await Host.connect(machine, revision);
    try {
      await host.call("test-tool");
      await host.tools();
      return;
    } catch (error) {
      if (signIns === MOST_SIGN_INS || !error.message.includes(`roster auth ${machine.name}`)) throw error;
    } finally {
      await host.leave();
    }
    await signIn(machine);
  }
}

async function signIn({ name, env }) {
  const auth = spawn(roster, ["auth", name, "--no-browser"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const [ended, said] = [once(auth, "exit"), []];
  for await (const line of createInterface({ input: auth.stderr })) {
    said.push(line);
    // The suite's issuers redirect at once, so following the address is all that a browser does.
    if (line.startsWith("  http")) await (await fetch(line.trim())).text();
  }
  const [code] = await ended;
  if (code !== 0) throw new Error(said.join("\n"));
}
