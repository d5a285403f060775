"""The registries' formats against their published schemas, and real `server.json` files."""

import json
import re
import ssl
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpus import DATA, Check, Json
from jsonschema import Draft7Validator  # type: ignore[import-untyped]

FILES = sorted((DATA / "server-json").glob("*.json"))
# The words in the reason of each file that cannot be imported.
CAUSES = {"09.json": "nuget"}
# Each kind of source, with what strains the formats.
AWKWARD: Json = {
    "a": {"npm": "@example/a", "version": "1.0.0+build.5", "description": "é🙂\n" * 90, "env": {"EMPTY": ""}},
    "bin": {"pypi": "example", "version": "1!2.0rc1", "bin": "other"},
    "connector": {"connector": "claude.ai Gmail"},
    "digest": {"oci": "localhost:5000/x", "version": "sha256:" + "a" * 64, "container": ["-v", "${DIR:-/a}:/a"]},
    "extras": {"pypi": "example", "version": "1.0", "extras": ["a", "b"], "with": ["mcp >= 1, < 2"], "python": "3.10"},
    "local": {"command": "/opt/x", "version": "build-7"},
    "needs": {"npm": "needs", "version": "1.0.0", "args": ["${DIR}", ""]},
    "stream": {"url": "HTTPS://example.com/a b/{é}?x=[${X:-1}]", "transport": "sse", "headers": {"A": "${A:-}"}},
}


def schema_faults(schema: str, document: Json) -> list[str]:
    rules = json.loads((DATA / "schemas" / f"{schema}.schema.json").read_text())
    validator = Draft7Validator(rules, format_checker=Draft7Validator.FORMAT_CHECKER)
    return [f"{fault.json_path}: {fault.message}" for fault in validator.iter_errors(document)]


def members(value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else []:
        yield from members(inner)


class Formats(Check):
    def servers_of(self, *args: str | Path) -> Json:
        """The imported servers, with stand-ins where `lock --fill` would write."""
        draft = self.data("policy", "import", *args)["draft"]
        draft = draft.replace("tools:  # listed by lock --fill", "tools: { any: read }")
        (self.home / "draft.yaml").write_text(re.sub(r"version:  # .*", "version: 1.0.0", draft))
        servers: Json = self.data("policy", "check", "draft.yaml")["policy"]["servers"]
        return servers

    def every_server(self) -> Json:
        """The awkward ones, and each source of each real file."""
        servers = {name: entry | {"tools": {"any": "read"}} for name, entry in AWKWARD.items()}
        for kind in ["npm", "pypi", "oci", "remote"]:
            found = self.servers_of(*FILES, "--prefer", kind).values()
            servers |= {f"{kind}-{number}": entry for number, entry in enumerate(found)}
        return servers

    def test_each_server_json_imports_or_gets_its_cause(self) -> None:
        self.assertTrue(FILES)
        for file in FILES:
            with self.subTest(file=file.name):
                if file.name in CAUSES:
                    [skipped] = self.data("policy", "import", file)["skipped"]
                    self.assertIn(CAUSES[file.name], skipped["reason"])
                    continue
                [server] = self.servers_of(file).values()
                self.assertEqual(server["registry_name"], json.loads(file.read_text())["name"])

    def test_the_q_file_is_valid_and_survives_import(self) -> None:
        servers = self.every_server()
        (self.home / "roster.json").write_text(json.dumps({"servers": servers}))
        first = self.data("policy", "export", "q-registry", "roster.json")["content"]
        file = json.loads(first)
        self.assertEqual(schema_faults("q-registry", file), [])
        self.assertGreater(len(file["servers"]), len(servers) * 3 // 4)
        # The client is stricter than the schema.
        for row in file["servers"]:
            self.assertNotEqual("packages" in row["server"], "remotes" in row["server"])
        self.assertNotIn(("value", ""), list(members(file)))

        (self.home / "q.json").write_text(first)
        (self.home / "again.yaml").write_text(self.data("policy", "import", "q.json")["draft"])
        self.assertEqual(self.data("policy", "export", "q-registry", "again.yaml")["content"], first)

    def test_every_answer_of_the_registry_api_is_valid(self) -> None:
        servers = self.every_server()
        profiles = {"everyone": {"servers": dict.fromkeys(servers, "all")}}
        admin = self.publish({"settings": {"public_catalog": "everyone"}, "servers": servers, "profiles": profiles})
        trust = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=admin["ROSTER_CA"]))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trust)

        def get(route: str) -> Json:
            with opener.open(admin["ROSTER_URL"] + route, timeout=60) as answer:
                document: Json = json.load(answer)
            return document

        rows = get("/v0.1/servers?limit=100")["servers"]
        self.assertEqual(len(rows), len(servers) - 1)
        for row in rows:
            self.assertEqual(schema_faults("server", row["server"]), [])
            versions = "/v0.1/servers/" + row["server"]["name"].replace("/", "%2F") + "/versions"
            self.assertEqual(get(versions)["servers"], [row])
            self.assertEqual(get(versions + "/latest"), row)
        self.assertEqual(schema_faults("q-registry", get("/v1/export/q-registry")), [])
