"""What the checks share: the corpus's files, and a scratch machine to run Roster on.

`scripts/corpus` runs every `check_*.py` in this folder.
"""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

Json = dict[str, Any]

DATA = Path(os.environ["ROSTER_CORPUS"])
BINARIES = Path(os.environ["ROSTER_TEST_BINARIES"])
CONFIGS = DATA / "configs"


def config_files() -> list[Path]:
    """Every host's config. Each case has a folder, with the file at its path in the repository that it is from."""
    files = sorted(path for path in CONFIGS.glob("*/**/*") if path.is_file())
    if not files:
        raise FileNotFoundError(f"no config files in {CONFIGS}")
    return files


def labels() -> list[Json]:
    """What entries launch, model-labelled: `case`, `file`, `name`, `kind`, `identifier` and `version`."""
    return [json.loads(line) for line in (CONFIGS / "expected.jsonl").read_text().splitlines() if line.strip()]


class Check(unittest.TestCase):
    """Each test has an empty home folder of its own."""

    def setUp(self) -> None:
        self.home = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="roster-corpus-")))

    def roster(self, *args: str | Path, given: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
        """Runs `roster` with no `PATH`, so that it can find no launcher. `given` is its input."""
        own = {"HOME": str(self.home), "PATH": "", "ROSTER_SYSTEM_ROOT": str(self.home / "system")}
        return subprocess.run(
            [BINARIES / "roster", *args],
            env=own | variables,
            cwd=self.home,
            input=given,
            capture_output=True,
            text=True,
            timeout=120,
            check=False,
        )

    def data(self, *args: str | Path) -> Json:
        """What `roster ARGS --json` prints, if it succeeds."""
        result = self.roster(*args, "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        printed: Json = json.loads(result.stdout)
        return printed

    def enroll(self, policy: Json) -> None:
        """Starts a registry for this test, publishes `policy`, and enrols the machine."""
        admin = self.publish(policy)
        self.data("enroll", self.roster("admin", "invite", **admin).stdout.strip())

    def publish(self, policy: Json) -> dict[str, str]:
        """Starts a registry for this test and publishes `policy`. Gives the variables of its admin."""
        folder, file = self.home / "registry", self.home / "roster.json"
        line: list[str | Path] = [BINARIES / "roster-server", "--listen", "127.0.0.1:0", "--data-dir", folder]
        started = subprocess.Popen(line, env={}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
        registry = self.enterContext(started)
        self.addCleanup(registry.kill)
        assert registry.stdout
        admin = {
            "ROSTER_URL": registry.stdout.readline().split()[-1],
            "ROSTER_TOKEN": (folder / "admin.token").read_text().strip(),
            "ROSTER_CA": str(folder / "ca.pem"),
        }
        file.write_text(json.dumps(policy))
        applied = self.roster("policy", "apply", "--yes", file, **admin)
        self.assertEqual(applied.returncode, 0, applied.stderr)
        return admin
