"""`roster policy import` on real configs. No draft is locked, since that would launch its servers."""

import re
from pathlib import Path

from corpus import CONFIGS, Check, config_files


class Import(Check):
    def assert_imports(self, files: list[Path]) -> None:
        scanned = self.data("scan", *files)["entries"]
        imported = self.data("policy", "import", *files)
        origins = [origin for server in imported["servers"] for origin in server["from"]]
        self.assertCountEqual(
            [(origin["file"], origin["name"]) for origin in origins + imported["skipped"]],
            [(entry["file"], entry["name"]) for entry in scanned],
        )
        self.assertTrue(all(skipped["reason"] for skipped in imported["skipped"]))

        # With stand-ins where `lock --fill` would write, the draft is a valid policy.
        draft = imported["draft"].replace("tools:  # listed by lock --fill", "tools: { any: read }")
        draft = re.sub(r'^( +"[^"]*)\*([^"]*"): (fill|deny)$', r"\1any\2: deny", draft, flags=re.MULTILINE)
        draft = re.sub(r"version:  # .*(?=\n +git:)", "version: " + "a" * 40, draft)
        draft = re.sub(r"version:  # .*", "version: 1.0.0", draft)
        (self.home / "roster.yaml").write_text(draft)
        checked = self.data("policy", "check", "roster.yaml")
        self.assertCountEqual(checked["policy"]["servers"], [server["name"] for server in imported["servers"]])

    def test_each_entry_imports_or_gets_a_reason(self) -> None:
        for file in config_files():
            with self.subTest(file=str(file.relative_to(CONFIGS))):
                self.assert_imports([file])

    def test_all_files_together_make_one_draft(self) -> None:
        self.assert_imports(config_files())
