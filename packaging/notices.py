"""Prints the licences of the crates that are linked into some of Roster's packages.

Usage: notices.py TARGET PACKAGE...
"""

import json
import re
import subprocess
import sys
from pathlib import Path

NOTICE = re.compile(r"(licen[cs]e|copying|copyright|notice|unlicense)", re.IGNORECASE)
RULE = "=" * 78


def main(target: str, packages: list[str]) -> None:
    chosen = [f"--package={package}" for package in packages]
    tree = cargo("tree", "--target", target, "--edges=normal,no-proc-macro", "--prefix=none", *chosen)
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    metadata = json.loads(cargo("metadata", "--format-version=1", "--filter-platform", target))

    # Most crates share a text word for word, so each text is printed once, under all of its crates.
    crates_by_text: dict[str, list[str]] = {}
    for crate in metadata["packages"]:
        if crate["source"] and (crate["name"], f"v{crate['version']}") in linked:
            texts = notices_in(Path(crate["manifest_path"]).parent) or ["Published without a licence file."]
            for text in dict.fromkeys(texts):
                crates_by_text.setdefault(text, []).append(f"{crate['name']} {crate['version']} ({crate['license']})")

    parts = ["Roster's programs contain the following Rust crates, under these terms."]
    parts += ["\n".join([RULE, *crates, "", text]) for text, crates in crates_by_text.items()]
    sys.stdout.buffer.write("\n\n".join(parts).encode() + b"\n")


def cargo(*arguments: str) -> str:
    return subprocess.run(["cargo", "--locked", *arguments], check=True, stdout=subprocess.PIPE).stdout.decode()


def notices_in(crate: Path) -> list[str]:
    """A crate that bundles a C library has that library's notices one folder down."""
    files = sorted([*crate.glob("*"), *crate.glob("*/*")])
    notices = [file for file in files if NOTICE.match(file.name) and file.is_file() and file.suffix != ".rs"]
    return [file.read_text(encoding="utf-8", errors="replace").strip("\n") for file in notices]


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
