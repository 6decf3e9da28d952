"""Writes the licences of all that the wheel embeds: the crates, the C code within them, and the font.

python tools/make_notices.py NOTICES.txt
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LICENCE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
HEAD = """mansf is under the MIT licence. It is linked with Rust's standard library (MIT OR Apache-2.0) and with the
crates below. The crate dejavu holds the font DejaVu Sans.
"""


def cargo(*arguments: str) -> str:
    return subprocess.run(
        ["cargo", *arguments, "--locked"], cwd=ROOT, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    tree = cargo("tree", "--package", "mansf-python", "--edges", "normal,no-proc-macro", "--prefix", "none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    listed, users = [], defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version", "1"))["packages"]:
        if not crate["source"] or (crate["name"], f"v{crate['version']}") not in linked:
            continue
        name, folder = f"{crate['name']} {crate['version']}", Path(crate["manifest_path"]).parent
        listed.append("; ".join([name, crate["license"] or "see its files below", *crate["authors"]]))
        for file in sorted(folder.rglob("*")):
            if file.is_file() and LICENCE.match(file.name) and file.suffix != ".rs":
                text = file.read_text(encoding="utf-8", errors="replace").strip()
                users[text].append(f"{name}: {file.relative_to(folder).as_posix()}")
    texts = ("\n".join(["=" * 100, *names, "=" * 100, "", text, ""]) for text, names in users.items())
    Path(sys.argv[1]).write_text("\n".join([HEAD, *listed, "", *texts]), encoding="utf-8")


if __name__ == "__main__":
    main()
