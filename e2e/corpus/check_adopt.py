"""`roster adopt` on copies of real configs, against a registry on loopback. Nothing that they name is launched."""

import json
import re
import shutil
import subprocess
import tomllib
import urllib.request
from collections import Counter
from pathlib import Path
from typing import Any

from corpus import BINARIES, CONFIGS, Check, Json, config_files

CHANGES = ("adopt", "repair", "disable", "remove")
STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|,(?=\s*[}\]])')


def parse(file: Path) -> Any:
    """The file's data, by parsers other than Roster's."""
    text = file.read_text(encoding="utf-8-sig")
    if file.suffix == ".toml":
        return tomllib.loads(text)
    for noise in (STRING_OR_COMMENT, STRING_OR_LAST_COMMA):
        text = noise.sub(lambda found: found[1] or "", text)
    return json.loads(text)


def without(data: Any, names: set[str]) -> Any:
    """`data` without the entries of those names, and without the maps that this leaves empty."""
    if not isinstance(data, dict):
        return data
    members = {
        key: without(value, names) for key, value in data.items() if not (key in names and isinstance(value, dict))
    }
    return {key: value for key, value in members.items() if value != {}}


def grant(entry: Json) -> Json | None:
    """A policy's entry for what `entry` launches, with room for its arguments."""
    tools = {"tools": {"search": "read"}}
    if entry["kind"] in ("npm", "pypi", "oci") and re.fullmatch(r"[\w@./-]+", entry["identifier"]):
        return {entry["kind"]: entry["identifier"], "version": "1.0.0", "extra_args": True} | tools
    if entry["kind"] == "remote" and re.fullmatch(r"https://[\w./-]+", entry["identifier"]):
        return {"url": entry["identifier"], "headers": {"Authorization": "Bearer ${TOKEN}"}} | tools
    return None


class Adopt(Check):
    def setUp(self) -> None:
        super().setUp()
        arguments = ["--listen", "127.0.0.1:0", "--plain-http", "--data-dir", str(self.home / "registry")]
        command = [str(BINARIES / "roster-server"), *arguments]
        registry = self.enterContext(
            subprocess.Popen(command, env={}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        )
        self.addCleanup(registry.kill)
        assert registry.stdout
        self.url = registry.stdout.readline().split()[-1]
        self.request("PUT", "/v1/policy", {"servers": {}})
        self.data("enroll", self.request("POST", "/v1/invites", {})["invite"])

    def request(self, method: str, route: str, body: Json) -> Json:
        token = (self.home / "registry/admin.token").read_text().strip()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        request = urllib.request.Request(self.url + route, json.dumps(body).encode(), headers, method=method)
        with urllib.request.urlopen(request, timeout=60) as response:
            answer: Json = json.load(response)
        return answer

    def report(self, *args: str | Path) -> Json:
        result = self.roster(*args, "--json")
        self.assertIn(result.returncode, (0, 3), result.stderr)
        printed: Json = json.loads(result.stdout)
        return printed

    def test_with_the_servers_granted(self) -> None:
        grants = [grant(entry) for entry in self.report("scan", *config_files())["entries"]]
        servers = {f"s{number}": server for number, server in enumerate(grants) if server}
        self.request("PUT", "/v1/policy", {"servers": servers})
        actions = self.adopt_every_file()
        self.assertGreater(actions["adopt"], actions["leave"])

    def test_with_nothing_granted(self) -> None:
        actions = self.adopt_every_file()
        self.assertEqual(actions["adopt"], 0)
        self.assertTrue(actions["disable"] and actions["remove"])

    def adopt_every_file(self) -> Counter[str]:
        self.data("sync")
        actions: Counter[str] = Counter()
        for original in config_files():
            with self.subTest(file=str(original.relative_to(CONFIGS))):
                file = self.home / "copies" / original.relative_to(CONFIGS)
                file.parent.mkdir(parents=True)
                shutil.copyfile(original, file)
                actions.update(self.adopt_and_undo(original, file))
        print(dict(actions), end=" ", flush=True)
        return actions

    def adopt_and_undo(self, original: Path, file: Path) -> list[str]:
        planned = self.report("adopt", "--dry-run", file)
        self.assertEqual(file.read_bytes(), original.read_bytes(), "a dry run changes nothing")
        done = self.report("adopt", "--yes", file)
        self.assertEqual((done["entries"], done["problems"]), (planned["entries"], []))
        adopted = file.read_bytes()
        changed = {entry["name"] for entry in done["entries"] if entry["action"] in CHANGES}
        self.assertEqual(adopted != original.read_bytes(), bool(changed))
        if changed:
            self.assertEqual(without(parse(file), changed), without(parse(original), changed))
            self.assert_other_lines_stay(original, file, changed)

        left = {entry["name"] for entry in done["entries"] if entry["action"] == "leave"}
        for entry in self.report("scan", file)["entries"]:
            is_settled = entry["verdict"] == "governed" or entry["disabled"]
            self.assertEqual(is_settled, entry["name"] not in left, entry["name"])

        self.assertEqual(self.report("adopt", "--yes", file)["files"], [])
        self.assertEqual(file.read_bytes(), adopted, "a second run changes nothing")
        self.data("adopt", "--undo", "--yes")
        self.assertEqual(file.read_bytes(), original.read_bytes(), "undoing restores the bytes")
        return [entry["action"] for entry in done["entries"]]

    def assert_other_lines_stay(self, original: Path, file: Path, changed: set[str]) -> None:
        """Each line outside the changed entries is still there, in order, but for a comma after a last member."""
        lines = iter(line.rstrip(b"\r\n,") for line in file.read_bytes().splitlines())
        inside: bytes | None = None
        for line in original.read_bytes().splitlines():
            if file.suffix == ".toml":
                if header := re.match(rb'\s*\[\w+\."?([^]".]+)', line):
                    inside = b"" if header[1].decode() in changed else None
                is_theirs = inside is not None
            else:
                opening = re.match(rb'(\s*)"([^"]+)"\s*:\s*\{', line)
                if inside is None and opening and opening[2].decode() in changed:
                    inside = opening[1] + b"}" if line.count(b"{") > line.count(b"}") else b""
                is_theirs = inside is not None
                if inside is not None and line.startswith(inside):
                    inside = None
            if not is_theirs and line.strip():
                self.assertIn(line.rstrip(b"\r\n,"), lines)
