import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import mansf

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MANSF_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def generated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("generated") / "market"
    return folder, mansf.generate(folder, stocks=24, days=120)


@pytest.fixture(scope="session")
def folder(generated):
    return generated[0]


@pytest.fixture(scope="session")
def tables(generated):
    return generated[1]


@pytest.fixture(scope="session")
def market(tables):
    return mansf.Market(**tables)


@pytest.fixture(scope="session")
def run(market):
    return mansf.train(market, epochs=2)


def command(*arguments, check=True):
    """The `mansf` that the wheel has installed."""
    program = Path(sys.executable).with_name("mansf")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, text=True, timeout=300)
    assert not check or done.returncode == 0, done.stderr
    return done.stdout if check else done


def python(code, *arguments):
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done


def bits(predictions):
    """The rows of a frame, with its numbers as the bits of 32-bit floats."""
    numbers = predictions[["p_up", "score"]].to_numpy(np.float32).view(np.uint32).tolist()
    assert numbers
    return list(zip(predictions["as_of"].astype(str), predictions["ticker"], numbers))


@pytest.fixture(scope="session")
def dataset(tmp_path_factory, tables):
    """qlib's Alpha158 on the generated prices, which are written in qlib's own format."""
    qlib = pytest.importorskip("qlib")
    from qlib.contrib.data.handler import Alpha158
    from qlib.data.dataset import DatasetH

    root, prices = tmp_path_factory.mktemp("qlib"), tables["prices"]
    days = sorted(prices["date"].dt.strftime("%Y-%m-%d").unique())
    members = ""
    for place, (ticker, bars) in enumerate(prices.groupby("ticker")):
        (root / "features" / ticker.lower()).mkdir(parents=True)
        for field in ("open", "high", "low", "close", "volume"):
            np.array([0, *bars[field]], "<f4").tofile(root / "features" / ticker.lower() / f"{field}.day.bin")
        # One joins late, and one leaves during the test days.
        members += f"{ticker}\t{days[30 if place == 0 else 0]}\t{days[110 if place == 1 else -1]}\n"
    for name, text in (("calendars/day.txt", "\n".join(days)), ("instruments/all.txt", members)):
        (root / name).parent.mkdir()
        (root / name).write_text(text)
    qlib.init(provider_uri=str(root), region="us", kernels=1)
    handler = Alpha158("all", days[0], days[-1], fit_start_time=days[0], fit_end_time=days[79])
    return DatasetH(
        handler, {"train": (days[5], days[79]), "valid": (days[80], days[99]), "test": (days[100], days[-1])}
    )
