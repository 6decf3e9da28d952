"""Python and the command give the same bits, and open each other's runs."""

import io
import json
import pickle
import re
from pathlib import Path

import pandas as pd
import pytest
from conftest import ROOT, bits, command

import mansf
from mansf._arguments import options_of


def predicted(*arguments):
    return pd.read_csv(io.StringIO(command("predict", *arguments)), engine="pyarrow")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"preset": "paper", "hidden": 8, "heads": 2, "graph": "correlation"},
        {"lookback": 3, "horizon": 2, "final": True, "cutoff": "open", "graph": "sector"},
        {"model": "stocknet", "hidden": 8, "word_hidden": 8},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::mansf.MansfWarning")
def test_training_and_predicting(folder, market, options):
    flags = [f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}") for name, value in options.items()]
    command("train", folder, "--out", "theirs", "--epochs", 1, *flags)
    ours = mansf.train(market, epochs=1, **options)
    ours.save("ours")
    files = [
        file.relative_to("theirs") for file in Path("theirs").rglob("*") if file.suffix in (".safetensors", ".csv")
    ]
    assert len(files) > 1
    for file in files:
        assert Path("ours", file).read_bytes() == Path("theirs", file).read_bytes(), file

    start = market.dates[-15].date()
    for days, flags in (({}, []), ({"start": start}, ["--from", start])):
        expected = bits(predicted("theirs", *flags))
        assert bits(ours.predict(market, **days)) == expected
        assert bits(mansf.Run.open("theirs").predict(market, **days)) == expected
        assert bits(mansf.Run.open("theirs").predict(**days)) == expected
        assert bits(predicted("ours", "--data", folder, *flags)) == expected


def test_scores_trades_and_explanations(folder, market, run):
    run.save("run")
    on = ["--data", folder, "--json"]
    theirs, ours = json.loads(command("evaluate", "run", *on)), run.evaluate()
    assert ours.verdict == theirs["verdict"]
    assert ours.scores.loc["model", "rank_ic"] == theirs["test"]["rank_ic"]
    assert list(ours.scores.loc["reversal", ["mcc_low", "mcc_high"]]) == theirs["baselines"]["reversal"]["mcc_interval"]
    assert ours["importance"] == theirs["importance"] and len(ours.importance) > 20

    run.predictions.to_parquet("calls.parquet")
    assert mansf.evaluate(run.predictions, market).to_dict() == json.loads(command("evaluate", "calls.parquet", *on))
    flags = ["--strategy", "top-k", "--k", 4, "--neutral", "sector", "--cost-bps", 7.5]
    ours = mansf.backtest(run.predictions, market, strategy="top-k", k=4, neutral="sector", cost_bps=7.5)
    assert ours.to_dict() == json.loads(command("backtest", "calls.parquet", *on, *flags))
    assert list(ours.returns["return"]) == [day["return"] for day in ours["daily_returns"]]

    ticker, date = market.tickers[3], market.dates[-4]
    assert run.explain(market, ticker, date).to_dict() == json.loads(
        command("explain", "run", ticker, date.date(), *on)
    )
    command("embeddings", "run", "--out", "x.parquet", "--from", date.date(), *on)
    pd.testing.assert_frame_equal(run.embeddings(start=date).vectors, pd.read_parquet("x.parquet"))

    holdings = pd.Series([0.1, -0.1], market.tickers[:2], name="weight").rename_axis("ticker")
    holdings.to_csv("held.csv")
    trades = predicted("run", "--data", folder, "--holdings", "held.csv")
    assert list(run.predict(holdings=holdings)["trade"]) == list(trades["trade"]) and trades["held"].any()
    assert not run.predict(holdings=holdings[:0].reset_index())["held"].any()


def test_inspect_walk_forward_and_compare(folder, market):
    assert mansf.Market.read(folder).inspect().to_dict() == json.loads(command("inspect", folder, "--json"))
    small = ["--epochs", 1, "--seeds", 1]
    command("walk-forward", folder, "--out", "walk", "--every", 10, "--window", 40, *small)
    walked = mansf.walk_forward(market, every=10, window=40, epochs=1, seeds=1)
    assert bits(walked.predictions) == bits(mansf.Run.open("walk").predictions) and len(walked.folds) == 3

    theirs = json.loads(command("compare", folder, "--models", "price", "--grid", "lookback=1,3", "--json", *small))
    ours = mansf.compare(market, models=["price"], grid={"lookback": [1, 3]}, epochs=1, seeds=1)
    assert list(ours.table["stopping_score"]) == [row["stopping_score"] for row in theirs["rows"]]
    scratch = Path(ours.table["run"][0])
    assert scratch.is_dir()
    del ours
    assert not scratch.exists()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("train", ""),
        ("walk-forward", ""),
        ("compare", "format"),
        ("predict", "data out overwrite holdings"),
        ("evaluate", "data against"),
        ("backtest", "data out positions overwrite"),
        ("report", "data out"),
        ("explain", "data png overwrite"),
        ("embeddings", "data out neighbours posts overwrite"),
    ],
)
def test_every_option_of_a_command_is_there(name, arguments):
    """All but those that Python has as arguments, or that only say where the result is written."""
    renamed = {"from": "start", "to": "end", "column": "columns", "real_move": "real_moves"}
    flags = {flag.replace("-", "_") for flag in re.findall(r"^ +--([a-z-]+)", command(name, "--help"), re.MULTILINE)}
    assert {renamed.get(flag, flag) for flag in flags} - {"json", *arguments.split()} == set(
        options_of(name.replace("-", "_"))
    )


def test_the_command_fails_with_a_status_and_its_own_advice(run):
    run.save("run")
    done = command("predict", "run", check=False)
    assert done.returncode == 1 and "in memory: name its market with --data" in done.stderr
    assert command("train", "--nonsense", check=False).returncode == 2
    with pytest.raises(mansf.SettingError, match="name its market with `market`"):
        mansf.Run.open("run").predict()


def test_pickling(market):
    run = mansf.walk_forward(market, every=12, epochs=1, seeds=2)
    copy, other = pickle.loads(pickle.dumps((run, market)))
    assert bits(copy.predict(other)) == bits(run.predict(market))
    assert bits(copy.predictions) == bits(run.predictions)
    # The first fold's model is not the one that predicts tomorrow.
    ticker, date = run.predictions[["ticker", "target_date"]].iloc[0]
    assert copy.explain(other, ticker, date)["score"] == pytest.approx(run.predictions["score"][0], abs=0, rel=1e-7)


def test_an_opened_run_outlives_its_folder(market, run):
    run.save("run")
    opened = mansf.Run.open("run")
    mansf.train(market, out="run", overwrite=True, epochs=1, seed=9)
    assert bits(opened.predictions) == bits(run.predictions) != bits(mansf.Run.open("run").predictions)


@pytest.mark.parametrize(
    "stored", sorted(ROOT.glob("tests/fixtures/format-*/**/run.json")), ids=lambda path: "/".join(path.parts[-3:-1])
)
def test_stored_runs_open_and_pickle(stored):
    run = mansf.Run.open(stored.parent)
    expected = pd.read_csv(stored.with_name("predictions.csv"), engine="pyarrow")
    expected["score"] = expected.get("score", expected["p_up"])
    assert bits(pickle.loads(pickle.dumps(run)).predictions) == bits(expected)
