"""`roster hook` on the messages that real hosts sent."""

import json

from corpus import BINARIES, DATA, Check, Json

# The file in which each recorded host has its servers, with the key that the recording used.
SERVER = {"command": str(BINARIES / "roster"), "args": ["run", "notes"]}
SETTINGS = {
    "claude-code": (".claude.json", json.dumps({"mcpServers": {"my-srv.x": SERVER}})),
    "codex": (".codex/config.toml", f"[mcp_servers.my-srv]\ncommand = '{SERVER['command']}'\nargs = ['run', 'notes']"),
    "gemini": (".gemini/settings.json", json.dumps({"mcpServers": {"my-srv.x": SERVER}})),
}
EVENTS = {
    "SessionStart": "session-start",
    "PreToolUse": "pre-tool",
    "BeforeTool": "pre-tool",
    "PostToolUse": "post-tool",
    "AfterTool": "post-tool",
}


def policy(echo: str, guards: list[Json]) -> Json:
    notes = {"command": "/bin/false", "version": "1", "tools": {"echo": echo, "other": "read"}}
    return {"servers": {"notes": notes}, "guards": guards}


class Hooks(Check):
    def answers(self) -> list[tuple[str, str, bool, str]]:
        """For each recorded message: its host, its event, whether it is of an MCP tool, and the answer."""
        (self.home / "project").mkdir()
        answers = []
        for recording in sorted((DATA / "hook-payloads").glob("*.jsonl")):
            file, settings = SETTINGS[recording.stem]
            (self.home / file).parent.mkdir(exist_ok=True)
            (self.home / file).write_text(settings)
            for line in recording.read_text().replace("/home/dev", str(self.home)).splitlines():
                message = json.loads(line)
                event = EVENTS[message["hook_event_name"]]
                result = self.roster("hook", recording.stem, event, given=line)
                self.assertEqual((result.returncode, result.stderr), (0, ""))
                answers.append((recording.stem, event, message.get("tool_name", "").startswith("mcp_"), result.stdout))
        self.assertTrue(answers)
        return answers

    def test_a_granted_call_gets_no_answer(self) -> None:
        self.enroll(policy("read", []))
        for host, event, _, answer in self.answers():
            self.assertEqual(answer, "", (host, event))

    def test_every_message_meets_the_rule_that_is_for_it(self) -> None:
        guards: list[Json] = [
            {"name": "no-echo", "actions": ["shell"], "matches": "^echo hi$", "decision": "deny"},
            {"name": "after-shell", "actions": ["shell"], "after": ["/bin/false"]},
            {"name": "after-mcp", "tools": ["notes/echo"], "after": ["/bin/false"]},
        ]
        self.enroll(policy("deny", guards))
        expected = {
            ("session-start", False): ["`no-echo` refuses"],
            ("pre-tool", False): ['"deny"', "`no-echo` refuses"],
            ("pre-tool", True): ['"deny"', "`echo` on `notes` is not granted"],
            ("post-tool", False): ["`after-shell`", "exit status 1"],
            ("post-tool", True): ["`after-mcp`", "exit status 1"],
        }
        for host, event, is_mcp, answer in self.answers():
            with self.subTest(host=host, event=event, is_mcp=is_mcp):
                self.assertIsInstance(json.loads(answer), dict)
                for part in expected[event, is_mcp]:
                    self.assertIn(part, answer)
