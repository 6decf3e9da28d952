"""Markets, real and generated."""

from __future__ import annotations

import json
import os
import pathlib
import tempfile
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, TypeVar, cast

import pandas as pd
from numpy.typing import NDArray

from . import _core
from ._arguments import Options, convert, lists_options, path_of, wrong_type
from ._results import Summary
from ._tables import Held, Table, hold, hold_by_ticker, source, with_embeddings
from ._tasks import FRAME, call
from .options import GenerateOptions, MarketOptions, Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
# A folder, or each kind of table by the ticker that it is about.
Contents = dict[str, dict[Any, Held]]


class Market:
    """Prices, and optionally posts, features, relations and companies, laid out by trading day and stock.

    A market is read once. Its features and post vectors stay on the GPU after a call has put them there, so later calls
    of any run neither compute nor upload them. It can be pickled, to be sent to another process.
    """

    @lists_options("Market")
    def __init__(
        self,
        prices: Table | Mapping[str, Table],
        posts: Table | Mapping[str, Table] | None = None,
        *,
        embeddings: NDArray[Any] | None = None,
        features: Table | None = None,
        relations: Table | None = None,
        companies: Table | None = None,
        **options: Unpack[MarketOptions],
    ) -> None:
        """Takes pandas, polars or pyarrow tables, or files, with the column names and rules of a data folder.

        Args:
            prices: date, ticker, high, low and close, and if you have them open, adj close and volume. Date and ticker
                may be the index. A frame from `yfinance.download` does as it is, and so does a dict of each
                ticker's frame.
            posts: ticker, created_at with a time zone, and text.
            embeddings: your own vectors for the posts, a row for each.
            features: date, ticker and any numbers, as they were known at that date's close.
            relations: source and target, and optionally relation, start and end.
            companies: ticker, and optionally sector, start and end.
            options: they hold for every call on this market, unless the call overrules them.

        The market shares the memory of the frames, and reads them again only for a call with other rules for bars or
        posts. So do not change them in place while you use it.

        >>> mansf.Market(prices.set_index(["date", "ticker"]), posts, relations=relations).tickers == market.tickers
        True
        """
        contents: Contents = {"prices": hold_by_ticker("prices", prices)}
        if posts is not None:
            contents["posts"] = hold_by_ticker("posts", posts)
        if embeddings is not None:
            if None not in contents.get("posts", ()):
                raise TypeError("`embeddings` needs `posts`, as one frame with a row for each vector")
            contents["posts"][None] = with_embeddings(contents["posts"][None], embeddings)
        others = {"features": features, "relations": relations, "companies": companies}
        contents.update({name: {None: hold(name, table)} for name, table in others.items() if table is not None})
        self.__setstate__((contents, convert("Market", options)))

    @classmethod
    @lists_options("Market")
    def read(cls, folder: Path, **options: Unpack[MarketOptions]) -> Market:
        """Reads a data folder or a StockNet checkout, as the commands do.

        >>> _ = mansf.generate("market", stocks=5, days=40)
        >>> len(mansf.Market.read("market").tickers)
        5
        """
        market = cls.__new__(cls)
        market.__setstate__((os.path.abspath(path_of("folder", folder)), convert("Market", options)))
        return market

    @classmethod
    def _wrap(cls, core: _core.Market) -> Market:
        """For the length of one call."""
        market = cls.__new__(cls)
        market._core, market._options, market._warnings = core, [], []
        return market

    def __getstate__(self) -> tuple[Contents | str, Options]:
        return self._contents, self._options

    def __setstate__(self, state: tuple[Contents | str, Options]) -> None:
        self._contents, self._options = contents, options = state
        self._warnings: list[str] = []

        def start() -> _core.Task[_core.Market]:
            if isinstance(contents, str):
                return _core.read_folder(contents, options)
            prices, posts, *others = (
                [source(name, table, ticker) for ticker, table in contents.get(name, {}).items()]
                for name in ("prices", "posts", "features", "relations", "companies")
            )
            features, relations, companies = (tables[0] if tables else None for tables in others)
            return _core.read_tables(FRAME.format("market"), prices, posts, features, relations, companies, options)

        self._core: _core.Market = call(start, warned=self._warnings)

    def _call(self, start: Callable[[_core.Market], _core.Task[T]], **how: Any) -> T:
        """What the market warned of when it was read is not said again."""
        return call(lambda: start(self._core), repeats=self._warnings, **how)

    @property
    def tickers(self) -> list[str]:
        """The stocks that have prices, sorted and in capitals.

        >>> len(market.tickers)
        24
        """
        return self._core.tickers()

    @property
    def dates(self) -> pd.DatetimeIndex:
        """The trading days.

        >>> len(market.dates)
        120
        """
        return pd.DatetimeIndex(self._core.dates(), name="date")

    def inspect(self) -> Summary:
        """What was read, and what was dropped and why, as `mansf inspect` shows it.

        >>> market.inspect()["stocks"]
        24
        """
        return Summary(*self._call(lambda market: _core.inspect(market, self._options)))

    def release(self) -> None:
        """Frees the features and post vectors that calls have left on the GPU. The next call makes them again.

        >>> market.release()
        """
        self._call(_core.Market.release)

    def __repr__(self) -> str:
        dates, (posts, edges) = self._core.dates(), self._core.counts()
        days = f"{len(dates):,} days from {dates[0]} to {dates[-1]}"
        return f"<mansf.Market of {len(self.tickers):,} stocks, {days}, {posts:,} posts and {edges:,} edges>"


def as_market(market: object, options: Options) -> Market:
    """A folder is read with those of the call's options that say how."""
    if isinstance(market, Market):
        return market
    if not isinstance(market, (str, os.PathLike)):
        raise wrong_type("market", "a mansf.Market or the path of a data folder", market)
    read = Market.__new__(Market)
    read.__setstate__((os.fsdecode(market), options))
    return read


class GeneratedTables(TypedDict, total=False):
    """Those that have any rows, by the names that `Market` takes."""

    prices: pd.DataFrame
    posts: pd.DataFrame
    features: pd.DataFrame
    relations: pd.DataFrame
    companies: pd.DataFrame


@lists_options("generate")
def generate(folder: Path | None = None, **options: Unpack[GenerateOptions]) -> GeneratedTables:
    """Makes up a market with planted signals, and returns its tables. It also writes them to a new `folder`, if given.

    >>> tables = mansf.generate(stocks=5, days=40)
    >>> sorted(tables)
    ['companies', 'posts', 'prices', 'relations']
    >>> len(mansf.Market(**tables).dates)
    40
    """
    with tempfile.TemporaryDirectory() as scratch:
        path = scratch if folder is None else path_of("folder", folder)
        call(lambda: _core.generate(path, convert("generate", options)))
        return _read_generated(pathlib.Path(path))


def _read_generated(folder: pathlib.Path) -> GeneratedTables:
    def read(file: pathlib.Path) -> pd.DataFrame:
        return pd.read_csv(file, engine="pyarrow")

    files = {name: folder / f"{name}.csv" for name in ("features", "relations", "companies")}
    tables = {name: read(file) for name, file in files.items() if file.exists()}
    prices = pd.concat({file.stem: read(file) for file in sorted(folder.glob("prices/*.csv"))}, names=["ticker"])
    prices = prices.rename(columns=str.lower).reset_index("ticker").reset_index(drop=True)
    tables["prices"] = prices.assign(date=pd.to_datetime(prices["date"]))
    if (folder / "posts.jsonl").exists():
        tables["posts"] = pd.read_json(folder / "posts.jsonl", lines=True)
    return cast(GeneratedTables, {name: table for name, table in tables.items() if not table.empty})


def adapters() -> pd.DataFrame:
    """This machine's GPUs and software adapters, the default first. The option `adapter` takes an index from here.

    >>> list(mansf.adapters())
    ['backend', 'driver', 'kind', 'name']
    """
    return pd.DataFrame(json.loads(call(_core.adapters))).set_index("index").sort_index(axis=1)
