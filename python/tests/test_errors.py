"""An error has its kind, and names what is wrong in Python's terms."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import mansf
from mansf import _core, _tasks


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"hiden": 8}, TypeError, "train() has no option `hiden`. Did you mean `hidden`?"),
        ({"zzz": 8}, TypeError, "Its options are adapter, alpha"),
        ({"hidden": "8"}, TypeError, "`hidden` must be an int, not str"),
        ({"hidden": 8.5}, TypeError, "`hidden` must be an int, not float"),
        ({"epochs": True}, TypeError, "`epochs` must be an int, not bool"),
        ({"final": "no"}, TypeError, "`final` must be True or False, not str"),
        ({"test_from": 20200101}, TypeError, "`test_from` must be a date, not int"),
        ({"graph": pd.DataFrame()}, TypeError, "`graph` must be a str, not DataFrame"),
        ({"callback": 3}, TypeError, "`callback` must be a function"),
        ({"hidden": 0}, mansf.SettingError, "`hidden` must be from 1 to 256, not 0"),
        ({"epochs": -1}, mansf.SettingError, "'-1' for `epochs`"),
        ({"learning_rate": float("nan")}, mansf.SettingError, "`learning_rate` must be from"),
        ({"loss": "mse"}, mansf.SettingError, "`loss` must be one of"),
        ({"test_from": "soon"}, mansf.SettingError, "'soon' for `test_from`"),
        ({"resume": True}, mansf.SettingError, "`out`"),
        ({"adapter": "no such"}, mansf.AdapterError, 'no adapter matches "no such"'),
        ({"max_memory": 1e-6}, mansf.AdapterError, "lower `max_posts`"),
        ({"graph": "missing.csv"}, FileNotFoundError, "missing.csv"),
        ({"test_from": "2030-01-01"}, mansf.DataError, "market: too few days"),
    ],
    ids=lambda value: str(list(value)) if isinstance(value, dict) else "",
)
def test_options(market, options, kind, message):
    with pytest.raises(kind) as caught:
        mansf.train(market, **options)
    assert message in str(caught.value) and "--" not in str(caught.value)


def test_an_error_has_its_setting_and_survives_pickling(market):
    with pytest.raises(ValueError) as caught:
        mansf.train(market, batch_days=0)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.setting, str(copy)) == (mansf.SettingError, "batch_days", str(caught.value))


def test_tables(tables):
    prices, posts = tables["prices"], tables["posts"]
    zoneless = posts.assign(created_at=posts["created_at"].dt.tz_localize(None))
    for arguments, kind, message in [
        ({"prices": [1, 2]}, TypeError, "`prices` must be a pandas, polars or pyarrow table"),
        ({"prices": pl.from_pandas(prices).lazy()}, TypeError, "not LazyFrame"),
        ({"prices": pl.Series([1.0])}, mansf.DataError, "prices: this Series is not a table"),
        ({"prices": prices.drop(columns="high")}, mansf.DataError, "prices: there is no column for high"),
        ({"prices": prices.drop(columns="low")}, mansf.DataError, "columns={'low': 'HEADING'}"),
        ({"prices": prices.drop(columns="ticker")}, mansf.DataError, "no column for ticker"),
        ({"prices": prices[:0]}, mansf.DataError, "prices: the frame is empty"),
        ({"prices": pl.DataFrame()}, mansf.DataError, "prices: the frame is empty"),
        ({"prices": {}}, mansf.DataError, "prices: every frame is empty"),
        ({"posts": posts[:0]}, mansf.DataError, "posts: the frame is empty"),
        ({"posts": zoneless}, mansf.DataError, "has no time zone; name the posts' zone with `posts_timezone`"),
        ({"relations": pd.DataFrame({"a": [1]})}, mansf.DataError, "relations: there is no column for source"),
        ({"embeddings": np.ones((3, 4))}, TypeError, "`embeddings` needs `posts`"),
        ({"posts": posts, "embeddings": [[1.0]]}, TypeError, "`embeddings` must be a NumPy matrix"),
        ({"posts": posts, "embeddings": np.ones((3, 4))}, mansf.DataError, f"must be ({len(posts)}, width)"),
        ({"posts": posts, "embeddings": np.full((len(posts), 4), np.nan)}, mansf.DataError, "posts, row 0: embedding"),
        ({"post": posts}, TypeError, "no option `post`"),
    ]:
        with pytest.raises(kind) as caught:
            mansf.Market(**{"prices": prices, **arguments})
        assert message in str(caught.value)


def test_a_row_is_counted_as_iloc_counts(tables):
    prices = tables["prices"].astype({"close": object})
    prices.loc[17, "close"] = "dear"
    with pytest.raises(mansf.DataError, match='prices, row 17: .*"dear"') as caught:
        mansf.Market(prices)
    assert (caught.value.source, caught.value.row) == ("prices", 17)


def test_calls_on_a_run(tables, market, run):
    old_posts = mansf.Market(tables["prices"], tables["posts"][:200])
    Path("notes.html").write_text("mine")
    run.save("run")
    for call, kind, message in [
        (lambda: mansf.train(tables["prices"]), TypeError, "`market` must be a mansf.Market"),
        (lambda: run.predict(tables["prices"]), TypeError, "`market` must be a mansf.Market"),
        (lambda: run.predict(to="2020-05-01"), TypeError, "Did you mean `end`?"),
        (lambda: run.predict(start="2020-05-02", end="2020-05-01"), mansf.SettingError, "start='2020-05-02' is after"),
        (lambda: run.predict(old_posts), mansf.DataError, "pass allow_stale=True"),
        (lambda: run.explain(market, "NONE"), mansf.DataError, 'no prices for "NONE"'),
        (lambda: run.backtest(strategy="paper", k=2), mansf.SettingError, "`k` goes with strategy='top-k'"),
        (lambda: run.backtest(impact=0.5), mansf.SettingError, "`capital`"),
        (lambda: run.save("run"), mansf.DataError, "pass overwrite=True"),
        (lambda: run.report(out="notes.html", importance_days=0), mansf.DataError, "not a mansf report"),
        (lambda: run.to_torch(seed=3), mansf.SettingError, "from 0 to 2"),
        (lambda: mansf.Run.open("nowhere"), FileNotFoundError, "no such run folder"),
        (lambda: mansf.Run.open(3), TypeError, "`folder` must be a path"),
        (lambda: mansf.evaluate(run.predictions[:0], market), mansf.DataError, "predictions: the frame is empty"),
        (lambda: mansf.evaluate(run.predictions[["as_of", "ticker"]], market), mansf.DataError, "score"),
    ]:
        with pytest.raises(kind) as caught:
            call()
        assert message in str(caught.value)
    assert Path("notes.html").read_text() == "mine"


def test_days_that_the_run_has_seen_are_no_test(market, run):
    with pytest.warns(mansf.MansfWarning, match="validated on the days before"):
        calls = run.predict(start=market.dates[50])
    with pytest.raises(mansf.DataError, match="start later, with `start`"):
        mansf.evaluate(calls, market)


def test_a_panic_becomes_an_exception(market, run, capfd):
    """The package never passes a seed that the run lacks."""
    with pytest.raises(mansf.InternalError, match="this is a bug in mansf"):
        _tasks.call(lambda: _core.torch_batch(run._core, market._core, 99, []))
    assert capfd.readouterr().err == "" and len(run.predict())
