"""Frames of any library as Arrow tables. The core reads those by the same column names and rules as files."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Mapping
from typing import Any, Protocol, Union

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from . import _core
from ._arguments import wrong_type
from ._tasks import FRAME
from .errors import DataError
from .options import Path


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Table = Union[pd.DataFrame, "pd.Series[Any]", ArrowStream, Path]
"""A pandas, polars or pyarrow table, or a CSV, JSON or Parquet file."""
Held = Union[pa.Table, str]


def _refuse(name: str, cause: str) -> DataError:
    error = DataError(f"{name}: {cause}")
    error.source = name
    return error


def _column(values: pd.Series[Any] | pd.Index[Any]) -> Any:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        # Mixed types, such as numbers and "n/a", are read as a CSV file would have them.
        return pa.array(values.astype("string"), from_pandas=True)


def _level_name(level: pd.Index[Any]) -> str | None:
    """A level without a name gets one that any proper column outranks. Row numbers are left out."""
    if level.name is not None:
        return str(level.name)
    if pd.api.types.is_numeric_dtype(level.dtype) or level.empty:
        return None
    return "datetime" if re.match(r"\d{4}-\d\d-\d\d", str(level[0])) else "stock"


def _heading(label: Hashable) -> str:
    """Two levels, as yfinance has them, are written as pandas writes them to Parquet."""
    return str(tuple(map(str, label))) if isinstance(label, tuple) else str(label)


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    names = [_heading(label) for label in frame.columns]
    columns = [_column(column) for _, column in frame.items()]
    for place in reversed(range(frame.index.nlevels)):
        level = frame.index.get_level_values(place)
        name = _level_name(level)
        if name is not None and name not in names:
            names, columns = [name, *names], [_column(level), *columns]
    return pa.Table.from_arrays(columns, names)


def hold(name: str, table: object, *, may_be_empty: bool = False) -> Held:
    """An Arrow table, which shares the frame's numbers where it can, or a file's path."""
    if isinstance(table, (str, os.PathLike)):
        return os.path.abspath(os.fsdecode(table))
    if isinstance(table, pd.Series):
        table = table.to_frame({"predictions": "score", "against": "score", "holdings": "weight"}.get(name, table.name))
    if isinstance(table, pd.DataFrame):
        held = _from_pandas(table)
    elif hasattr(table, "__arrow_c_stream__"):
        try:
            held = pa.RecordBatchReader.from_stream(table).read_all()
        except pa.ArrowException as error:
            raise _refuse(name, f"this {type(table).__name__} is not a table: {error}") from None
    else:
        raise wrong_type(name, "a pandas, polars or pyarrow table, or the path of a file", table)
    if held.num_rows == 0 and not may_be_empty:
        raise _refuse(name, "the frame is empty")
    return held


def hold_by_ticker(name: str, tables: object) -> dict[str | None, Held]:
    """One table for all stocks, or a mapping from each ticker to its own."""
    if not isinstance(tables, Mapping):
        return {None: hold(name, tables)}
    held = {str(ticker): hold(f"{name}[{ticker!r}]", table, may_be_empty=True) for ticker, table in tables.items()}
    filled: dict[str | None, Held] = {ticker: table for ticker, table in held.items() if len(table)}
    if not filled:
        raise _refuse(name, "every frame is empty")
    return filled


def with_embeddings(posts: Held, embeddings: object) -> pa.Table:
    """Adds a column that shares the memory of a C-ordered matrix."""
    if not isinstance(embeddings, np.ndarray) or embeddings.dtype.kind not in "fiu":
        raise TypeError("`embeddings` must be a NumPy matrix of numbers, with a row for each post")
    if isinstance(posts, str):
        raise TypeError("`embeddings` goes with a frame of posts: a file has them in a column of its own")
    matrix: NDArray[Any] = np.ascontiguousarray(embeddings, embeddings.dtype.newbyteorder("="))
    if matrix.ndim != 2 or len(matrix) != len(posts) or not matrix.size:
        raise _refuse("embeddings", f"the shape is {embeddings.shape}, and must be ({len(posts)}, width): a row a post")
    return posts.append_column(
        "embedding", pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1])
    )


def source(name: str, held: Held, ticker: str | None = None) -> _core.Source:
    if isinstance(held, str):
        return _core.Source.file(held, ticker)
    return _core.Source.stream(FRAME.format(name if ticker is None else f"{name}[{ticker!r}]"), held, ticker)


def to_pandas(batch: pa.RecordBatch) -> pd.DataFrame:
    return batch.to_pandas()
