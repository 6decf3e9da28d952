import re
import subprocess
import sys
from pathlib import Path

import nbformat
from conftest import ROOT
from nbclient import NotebookClient

EXAMPLES = ROOT / "python/examples"


def output_of(script):
    done = subprocess.run([sys.executable, EXAMPLES / script], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_notebook(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    notebook = NotebookClient(nbformat.read(EXAMPLES / "tour.ipynb", 4), timeout=600).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    pages = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert pages.count("data:image/svg+xml") == 4 and "data:image/png" in pages and "<iframe" in pages
    assert "validation rank IC" in "".join(output.get("text", "") for output in outputs)
    assert all("a day that is over" in output["text"] for output in outputs if output.get("name") == "stderr")
    assert "Written by mansf" in Path("report.html").read_text()


def test_optuna():
    output = output_of("optuna_search.py")
    assert 0 < int(re.match(r"(\d+) of 8 trials were pruned", output)[1]) < 8 and "chance" in output


def test_dask():
    output = output_of("dask_seeds.py")
    assert output.startswith("4 seeds on 2 workers") and "chance" in output
