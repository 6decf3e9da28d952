"""The library's imports keep to the order of the table in docs/architecture.md."""

import graphlib
import re

from conftest import ROOT

SOURCE = ROOT / "src"


def code_of(file):
    """Without its comments and its tests."""
    return re.sub(r"//.*", "", file.read_text().split("#[cfg(test)]\nmod tests {")[0])


def expand(tree):
    """The paths of `a::{b, c::{d}}`."""
    group = re.search(r"\{([^{}]*)\}", tree)
    if not group:
        return {re.sub(r"\s+as\s+\w+|\s", "", tree)}
    start = max(tree.rfind(mark, 0, group.start()) for mark in ",{") + 1
    paths = [tree[start : group.start()] + item.strip() for item in group[1].split(",") if item.strip()]
    tree = tree[:start] + ",".join(paths) + tree[group.end() :]
    return expand(tree) if "{" in tree else set().union(*map(expand, filter(str.strip, tree.split(","))))


def module_of(file):
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


MODULES = {module_of(file): code_of(file) for file in SOURCE.rglob("*.rs") if file.stem not in ("main", "tests")}
USE = r"(?m)^\s*(pub(?:\([^)]*\))? )?use ([^;]+);"


def resolve(module, path):
    """The module that defines what `path` names there, through any re-exports. None if it is another crate's."""
    first, *rest = path.split("::", 1)
    if first in ("crate", "super", "self"):
        there = {"crate": (), "super": module[:-1], "self": module}[first]
    elif (*module, first) in MODULES:
        there = (*module, first)
    else:
        passed_on = [full for _, tree in re.findall(USE, MODULES[module]) for full in expand(tree)]
        passed_on = [full for full in passed_on if full.endswith(f"::{first}")]
        return resolve_start(module, passed_on[0]) if passed_on else module
    return resolve(there, rest[0]) if rest else there


def resolve_start(module, path):
    first = path.split("::")[0]
    return resolve(module, path) if first in ("crate", "super", "self") or (*module, first) in MODULES else None


def imports_of(module):
    """It leaves out what the module only passes on with `pub use`, and what its own folder's mod.rs defines."""
    code = MODULES[module]
    paths = {path for is_public, tree in re.findall(USE, code) if not is_public for path in expand(tree)}
    paths |= set(re.findall(r"(?<![$\w])(?:crate|super)(?:::\w+)+", re.sub(USE, "", code)))
    return {resolve_start(module, path) for path in paths} - {None, *(module[:end] for end in range(len(module) + 1))}


IMPORTS = {module: imports_of(module) for module in MODULES}


def test_imports_point_only_to_earlier_rows():
    rows = re.findall(r"(?m)^\| (`src/.*?) \|", (ROOT / "docs/architecture.md").read_text())
    rank = {name: place for place, row in enumerate(rows) for name in re.findall(r"`src/(\w+)", row)}
    assert {module[0] for module in MODULES if module} == set(rank)
    assert ("gpu", "device") in IMPORTS["train", "fit"]
    upward = [(a, b) for a, all in IMPORTS.items() if a for b in all if rank[b[0]] > rank[a[0]]]
    assert upward == []


def test_no_files_import_each_other_in_a_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()
