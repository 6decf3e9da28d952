"""The forms in which people have their tables."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import bits

import mansf


def download(prices, by_ticker=False):
    """As `yfinance.download` gives them."""
    wide = (
        prices.rename(columns=str.title).pivot(index="Date", columns="Ticker").rename_axis(columns=["Price", "Ticker"])
    )
    return wide.swaplevel(axis=1).sort_index(axis=1) if by_ticker else wide


def in_new_york(prices):
    """As `yfinance.Ticker.history` gives them."""
    return {
        ticker: bars.drop(columns="ticker").set_index("date").tz_localize("America/New_York")
        for ticker, bars in prices.groupby("ticker")
    }


def as_file(prices):
    prices.to_parquet("prices.parquet")
    return "prices.parquet"


FORMS = {
    "polars": pl.from_pandas,
    "pyarrow": pa.Table.from_pandas,
    "stream": lambda prices: pa.Table.from_pandas(prices).to_reader(100),
    "index": lambda prices: prices.set_index(["date", "ticker"]),
    "unnamed index": lambda prices: prices.set_index(["ticker", "date"]).rename_axis([None, None]),
    "index and column": lambda prices: prices.set_index("date", drop=False),
    "shuffled": lambda prices: prices.sample(frac=1, random_state=0),
    "yfinance": download,
    "yfinance by ticker": lambda prices: download(prices, by_ticker=True),
    "dict": in_new_york,
    "categories": lambda prices: prices.astype({"ticker": "category"}),
    "nullable": lambda prices: prices.convert_dtypes(),
    "date objects": lambda prices: prices.assign(date=prices["date"].dt.date),
    "text": lambda prices: prices.astype(str),
    "odd columns": lambda prices: prices.assign(note=[1, "a", None, {2: 3}] * (len(prices) // 4)),
    "file": as_file,
}


@pytest.mark.parametrize("form", FORMS)
def test_prices(form, tables, market, run):
    other = mansf.Market(**{**tables, "prices": FORMS[form](tables["prices"])})
    assert bits(run.predict(other)) == bits(run.predict(market))


def test_all_tables_from_polars(tables, market, run):
    other = mansf.Market(**{name: pl.from_pandas(table) for name, table in tables.items()})
    assert bits(run.predict(other)) == bits(run.predict(market))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_glitch_costs_its_row(tables, convert):
    prices = tables["prices"].copy()
    prices.loc[50, "close"], prices.loc[70, "low"] = np.nan, -1.0
    with pytest.warns(mansf.MansfWarning) as caught:
        market = mansf.Market(convert(prices))
    assert caught[0].filename == __file__
    assert market.inspect().coverage["bars"].sum() == len(prices) - 2
    # It is not said again, or the warning would be an error here.
    mansf.train(market, epochs=1, seeds=1)


def test_a_markets_options_hold_for_its_calls(tables, market):
    renamed = tables["prices"].rename(columns={"close": "Schluss"})
    local = tables["posts"].assign(
        created_at=tables["posts"]["created_at"].dt.tz_convert("Asia/Tokyo").dt.tz_localize(None)
    )
    options = {"columns": {"close": "Schluss"}, "posts_timezone": "Asia/Tokyo", "lookback": 2, "max_posts": 5}
    other = mansf.Market(**{**tables, "prices": renamed, "posts": local}, **options)
    run = mansf.train(other, epochs=1, seeds=1, max_posts=3)
    assert (run.config["rules"]["lookback"], run.config["rules"]["max_posts"]) == (2, 3)
    assert bits(run.predict(other)) == bits(mansf.train(market, epochs=1, seeds=1, lookback=2, max_posts=3).predict())


def test_embeddings_as_a_matrix(tables):
    prices, posts = tables["prices"], tables["posts"].drop(columns="text")
    matrix = np.random.default_rng(0).standard_normal((len(posts), 6)).astype(np.float32)
    run = mansf.train(mansf.Market(prices, posts.assign(embedding=list(matrix))), epochs=1, seeds=1)
    for same in (matrix, matrix.astype(np.float64), np.asfortranarray(matrix)):
        assert bits(run.predict(mansf.Market(prices, posts, embeddings=same))) == bits(run.predict())
    assert bits(run.predict(mansf.Market(prices, posts, embeddings=-matrix))) != bits(run.predict())


def test_a_matrix_is_not_copied(tables):
    matrix = np.ones((len(tables["posts"]), 6), np.float32)
    held = mansf.Market(tables["prices"], tables["posts"], embeddings=matrix)._contents["posts"][None]
    assert held["embedding"].chunk(0).values.buffers()[1].address == matrix.ctypes.data


def test_features_by_date_and_ticker():
    tables = mansf.generate(stocks=24, days=300, signals="feature", posts_per_day=0)
    features = tables.pop("features").set_index(["date", "ticker"])
    run = mansf.train(mansf.Market(**tables, features=features), model="price", features="file", seeds=1)
    assert run.evaluate().importance.index[0] == "file.planted"


def test_tomorrow_takes_the_edges_of_the_market_that_it_is_given(tables, market, run):
    other = mansf.Market(**{**tables, "relations": tables["relations"][:2]})
    assert bits(run.predict(other)) != bits(run.predict(market))
    # The past is predicted with the edges of training, and so is a market without any.
    assert bits(run.predict(other, start=market.dates[-3])) == bits(run.predict(market, start=market.dates[-3]))
    assert bits(run.predict(mansf.Market(tables["prices"], tables["posts"]))) == bits(run.predict(market))


def test_qlibs_scores(market, run):
    scores = (
        run.predictions.set_index(["as_of", "ticker"])["score"].rename(None).rename_axis(["datetime", "instrument"])
    )
    rank_ics = [mansf.evaluate(one, market).scores.loc["model", "rank_ic"] for one in (scores, run)]
    assert rank_ics[0] == rank_ics[1] and not pd.isna(rank_ics[0])


def test_users_text_stays_text_in_a_notebook(tables, run):
    market = mansf.Market(**{**tables, "posts": tables["posts"].assign(text="<script>alert(1)</script>")})
    ticker = tables["posts"]["ticker"].iloc[-1]
    explanation = run.explain(market, ticker)
    for page in (explanation._repr_html_(), run.report(market, importance_days=0)._repr_html_()):
        assert "alert(1)" in page and "<script" not in page
