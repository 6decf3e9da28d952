"""Saves one small market in the ways that pandas, polars and pyarrow write it, under tests/fixtures/formats.

Usage: python tools/make_format_fixtures.py (needs numpy, pandas, polars and pyarrow)
"""

import gzip
import shutil
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import polars as pl

ROOT = Path(__file__).parent.parent / "tests/fixtures/formats"
# A separator, a null's name and a column's name.
TICKERS = ["BRK-B", "LOW", "NA"]
DAYS = pd.bdate_range("2024-03-01", periods=24, name="Date")
NEW_YORK = "America/New_York"
POSTS = 40
WIDTH = 4


def place(name: str) -> Path:
    path = ROOT / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def pack(path: Path) -> None:
    path.with_name(path.name + ".gz").write_bytes(gzip.compress(path.read_bytes(), mtime=0))
    path.unlink()


def history(random: np.random.Generator) -> pd.DataFrame:
    close = (100 + np.cumsum(random.choice([-2.25, -1.5, 1.25, 2.5], len(DAYS)))).astype(float)
    columns = {"Open": close - 0.5, "High": close + 1, "Low": close - 1.25, "Close": close}
    return pd.DataFrame({**columns, "Adj Close": close - 5.5, "Volume": 1000}, index=DAYS)


def write_prices(stocks: dict[str, pd.DataFrame]) -> None:
    long = pd.concat(stocks, names=["Ticker"]).reset_index()
    long.to_csv(place("prices/clean/prices.csv"), index=False)
    long.to_json(place("prices/records/prices.json"), orient="records", date_format="iso")
    long.to_json(place("prices/table/prices.json"), orient="table", index=False)
    long.assign(Date=long["Date"].dt.as_unit("ms").astype("int64")).to_json(
        place("prices/epoch/prices.jsonl"), orient="records", lines=True
    )
    for name in ["records/prices.json", "table/prices.json", "epoch/prices.jsonl"]:
        pack(ROOT / "prices" / name)
    indexed = long.astype({"Ticker": "category"}).set_index(["Date", "Ticker"])
    indexed.to_parquet(place("prices/indexed/prices.parquet"), row_group_size=50)
    long.to_parquet(place("prices/partitioned/prices.parquet"), partition_cols=["Ticker"], basename_template="{i}.pq")
    types = [pl.col("Date").cast(pl.Date), pl.col("High").cast(pl.Float32), pl.col("Low").cast(pl.Decimal(30, 2))]
    pl.from_pandas(long).with_columns(types).write_parquet(place("prices/polars/prices.parquet"))

    # As yfinance's download() and history() return them.
    by_ticker = pd.concat(stocks, axis=1, names=["Ticker", "Price"])
    by_ticker.to_csv(place("prices/download-by-ticker/prices.csv"))
    wide = by_ticker.swaplevel(axis=1).sort_index(axis=1)
    wide.to_csv(place("prices/download/prices.csv"))
    wide.to_parquet(place("prices/download-parquet/prices.parquet.gz"), compression="gzip")
    wide.reset_index().to_json(place("prices/download-json/prices.json"), orient="records", date_format="iso")
    pack(ROOT / "prices/download-json/prices.json")
    zoned = [stocks[ticker].tz_localize(NEW_YORK) for ticker in TICKERS]
    zoned[0].to_csv(place(f"prices/history/prices/{TICKERS[0]}.csv"))
    zoned[1].rename_axis(None).to_parquet(place(f"prices/history/prices/{TICKERS[1]}.parquet"))
    zoned[2].to_parquet(place(f"prices/history/prices/{TICKERS[2]}.parquet"))
    pack(ROOT / f"prices/history/prices/{TICKERS[2]}.parquet")


def write_posts(posts: pd.DataFrame, kind: str) -> None:
    """Times without a zone are New York's."""
    posts.to_json(place(f"{kind}/clean/posts.jsonl"), orient="records", lines=True, date_format="iso")
    posts.to_json(place(f"{kind}/records/posts.json"), orient="records", indent=1, date_format="iso")
    posts.to_csv(place(f"{kind}/csv/posts.csv"), index=False)
    pack(ROOT / kind / "records/posts.json")
    pack(ROOT / kind / "csv/posts.csv")
    local = posts["created_at"].dt.tz_convert(NEW_YORK)
    posts.assign(created_at=local).to_parquet(place(f"{kind}/zoned/posts.parquet"), row_group_size=16)
    naive = posts.assign(created_at=local.dt.tz_localize(None).dt.as_unit("ns")).set_index("created_at")
    naive.to_parquet(place(f"{kind}/naive/posts.parquet"), compression="zstd")
    table = pl.from_pandas(posts).with_columns(pl.concat_list("ticker"))
    codec: Literal["gzip", "snappy"] = "gzip" if kind == "text" else "snappy"
    if kind == "embedding":
        table = table.with_columns(pl.col("embedding").cast(pl.Array(pl.Float32, WIDTH)))
    table.write_parquet(place(f"{kind}/polars/posts.parquet"), compression=codec)


def main() -> None:
    shutil.rmtree(ROOT, ignore_errors=True)
    random = np.random.default_rng(0)
    write_prices({ticker: history(random) for ticker in TICKERS})
    hours = np.sort(random.integers(0, 24 * 33, POSTS))
    words = ["up", "down &amp; out", 'a "sure", thing', "two\nlines", "café 🚀"]
    posts = pd.DataFrame(
        {
            "id": 2**60 + np.arange(POSTS),
            "ticker": random.choice([*TICKERS, "$brk.b", "GONE"], POSTS),
            "created_at": pd.Timestamp("2024-03-01 00:30", tz="UTC") + pd.to_timedelta(hours, unit="h"),
            "text": [" ".join(random.choice(words, 2)) for _ in range(POSTS)],
        }
    )
    posts = pd.concat([posts, posts[:2]], ignore_index=True)
    write_posts(posts, "text")
    vectors = random.normal(size=(POSTS, WIDTH)).round(3).tolist()
    write_posts(posts.drop(columns="text").assign(embedding=pd.Series(vectors + vectors[:2])), "embedding")
    relations = pd.DataFrame({"source": ["NA", "LOW"], "target": ["brk.b", "GONE"]})
    relations.to_csv(place("relations/clean/relations.csv"), index=False)
    relations.to_json(place("relations/records/relations.json"), orient="records")
    relations.to_parquet(place("relations/parquet/relations.parquet"))


if __name__ == "__main__":
    main()
