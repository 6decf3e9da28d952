"""Runs the manual's examples, page by page, and checks the options, paths and links that it mentions."""

import functools
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
from conftest import ROOT, command

import mansf

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = r'(?ms)^```(\w*)(?: title="(.*?)")?\n(.*?)^```$'
OPTION = r"(?<![\w-])--[a-z][\w-]*"
SLURM_OPTIONS = {"--mem"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def blocks_of(page):
    return re.findall(BLOCK, page.read_text())


def spans_of(page):
    """What stands between backticks in the running text."""
    return re.findall(r"`([^`\n]+)`", re.sub(BLOCK, "", page.read_text()))


def follow(page, names):
    """Does what the page's blocks say, in order, and yields each block of output with what came before it."""
    output = ""
    for language, title, code in blocks_of(page):
        if title:
            Path(title).parent.mkdir(parents=True, exist_ok=True)
            Path(title).write_text(code)
        elif language == "text":
            yield code, output
        elif language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh" and not code.startswith("# Needs "):
            done = subprocess.run(["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True, timeout=600)
            assert done.returncode == 0, code + done.stderr
            output = done.stderr + done.stdout
        else:
            assert language == "sh", f"nothing runs this block:\n{code}"


def serve_as_yfinance(monkeypatch, prices_of):
    def download(tickers, start, end, auto_adjust):
        table = pd.concat(prices_of(tickers), axis=1, names=["Ticker", "Price"]).swaplevel(axis=1).sort_index(axis=1)
        return table.rename(columns=str.title, level="Price").rename_axis("Date")

    monkeypatch.setitem(sys.modules, "yfinance", SimpleNamespace(download=download))


@pytest.fixture(autouse=True)
def with_the_command_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """What the pages call `market` and `runs/mine`."""
    home = tmp_path_factory.mktemp("example")
    tables = mansf.generate(home / "market", stocks=24, days=120)
    command("train", home / "market", "--epochs", 2, "--out", home / "runs/mine")
    return home, tables


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page) and page.stem != "tutorial"], ids=lambda page: page.stem
)
def test_the_examples_run(page, example, request):
    shutil.copytree(example[0] / "market", "market")
    if "--out runs/mine" not in page.read_text():
        shutil.copytree(example[0] / "runs", "runs")
    list(follow(page, {"dataset": request.getfixturevalue("dataset")} if page.stem == "python" else {}))


def test_the_tutorial_runs(monkeypatch):
    def made_up(tickers):
        stocks = mansf.generate(stocks=len(tickers), days=120)["prices"].set_index("date").groupby("ticker")
        return {ticker: bars.drop(columns="ticker") for ticker, (_, bars) in zip(tickers, stocks)}

    serve_as_yfinance(monkeypatch, made_up)
    assert len(list(follow(ROOT / "docs/tutorial.md", {}))) >= 5


@pytest.mark.skipif("MANSF_DATA" not in os.environ, reason="needs the sp500 data, in MANSF_DATA")
def test_the_tutorial_shows_what_is_printed(monkeypatch):
    """Figures depend on the adapter's rounding, so only the words are compared."""
    folder = Path(os.environ["MANSF_DATA"], "sp500/prices")
    serve_as_yfinance(monkeypatch, lambda all: {one: pd.read_csv(folder / f"{one}.csv", index_col=0) for one in all})
    for shown, printed in follow(ROOT / "docs/tutorial.md", {}):
        assert set(re.findall("[a-z]+", shown)) <= set(re.findall("[a-z]+", printed)), printed


@functools.cache
def options_of(*words):
    return set(re.findall(OPTION, command(*words, "--help")))


@each_page
def test_the_options_exist(page):
    lines = [line for language, _, code in blocks_of(page) if language == "sh" for line in code.splitlines()]
    for line in lines + spans_of(page):
        if call := re.match(r"mansf (graph wikidata|[a-z-]+)([^#]*)", line):
            assert set(re.findall(OPTION, call[2])) <= options_of(*call[1].split()), line
    commands = re.findall(r"(?m)^  ([a-z][a-z-]+) ", command("--help"))
    known = options_of("graph", "wikidata").union(*(options_of(name) for name in commands if name != "help"))
    known |= {option for tool in (ROOT / "tools").glob("*.py") for option in re.findall(OPTION, tool.read_text())}
    mentioned = {option for span in spans_of(page) if span.startswith("--") for option in re.findall(OPTION, span)}
    assert mentioned - known - SLURM_OPTIONS == set()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_the_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", re.sub(BLOCK, "", target.read_text()))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings], file


@each_page
def test_the_paths_exist(page):
    paths = re.findall(
        r"(?<![\w/.])(?:src|shaders|tests|assets|tools|python|docs|\.github)/[\w/.-]*\w", page.read_text()
    )
    assert [path for path in paths if not (ROOT / path).exists()] == []
