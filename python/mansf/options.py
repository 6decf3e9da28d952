"""The keyword arguments of each call, for type checkers and editors.

They are the options of the commands, with `_` for `-`. `help(mansf.train)` lists them with their meanings and defaults.
`None` leaves an option at its default.
"""

from __future__ import annotations

import datetime
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, TypedDict, Union

import numpy as np

if TYPE_CHECKING:
    from ._run import Run

Path = Union[str, "PathLike[str]"]
Date = Union[str, datetime.date, np.datetime64]
Names = Union[str, Sequence[str]]


class AdapterOptions(TypedDict, total=False):
    adapter: int | str | None
    max_memory: float | None
    portable: bool
    half: bool
    shapes: str | None


class ReadingOptions(TypedDict, total=False):
    columns: Mapping[str, str] | None
    where: Mapping[str, Names] | Names | None
    encoding: str | None
    timezone: str | None
    exchange: str | None
    open_time: str | datetime.time | None
    close_time: str | datetime.time | None
    posts_timezone: str | None
    real_moves: Sequence[str | tuple[str, Date]] | None


class MarketOptions(ReadingOptions, total=False):
    config: Path | Run | None
    preset: str | None
    graph: Path | None
    neighbours: int | None
    lookback: int | None
    horizon: int | None
    labels: str | None
    up: float | None
    down: float | None
    max_posts: int | None
    cutoff: str | None
    missing_bars: int | None
    train_from: Date | None
    valid_from: Date | None
    test_from: Date | None
    test_until: Date | None


class FittingOptions(MarketOptions, AdapterOptions, total=False):
    out: Path | None
    features: Names | None
    standardise: str | None
    hidden: int | None
    heads: int | None
    dropout: float | None
    word_vectors: Path | None
    word_width: int | None
    word_hidden: int | None
    max_words: int | None
    alpha: float | None
    encoder: Path | None
    seed: int | None
    seeds: int | None
    epochs: int | None
    loss: str | None
    stop_on: str | None
    patience: int | None
    average: int | None
    average_steps: int | None
    batch_days: int | None
    batch_samples: int | None
    clip_norm: float | None
    learning_rate: float | None
    learning_rate_decay: float | None
    weight_decay: float | None


class TrainOptions(FittingOptions, total=False):
    overwrite: bool
    resume: bool
    init: Path | Run | None
    final: bool
    model: str | None


class WalkForwardOptions(TrainOptions, total=False):
    every: int | None
    window: int | None


class CompareOptions(FittingOptions, total=False):
    models: Names | None
    grid: Mapping[str, Sequence[object]] | None
    shard: tuple[int, int] | str | None


class DayOptions(ReadingOptions, total=False):
    start: Date | None
    end: Date | None


class ExplainOptions(ReadingOptions, AdapterOptions, total=False):
    pass


class EmbeddingsOptions(DayOptions, AdapterOptions, total=False):
    pass


class FloorOption(TypedDict, total=False):
    min_dollar_volume: float | None


class StrategyOptions(FloorOption, total=False):
    strategy: str | None
    k: int | None
    long_only: bool
    hold: int | None
    buffer: float | None
    neutral: Names | None
    max_weight: float | None


class PredictOptions(DayOptions, StrategyOptions, AdapterOptions, total=False):
    allow_stale: bool
    weights: bool


class RecordOptions(DayOptions, total=False):
    config: Path | Run | None
    entry: str | None


class ScoringOptions(RecordOptions, AdapterOptions, total=False):
    horizon: int | None
    quantiles: int | None
    importance_days: int | None


class EvaluateOptions(ScoringOptions, FloorOption, total=False):
    by: Names | None


class BacktestOptions(RecordOptions, StrategyOptions, total=False):
    cost_bps: float | None
    borrow_bps: float | None
    capital: float | None
    impact: float | None


class ReportOptions(ScoringOptions, BacktestOptions, total=False):
    no_posts: bool


class GenerateOptions(TypedDict, total=False):
    stocks: int | None
    days: int | None
    posts_per_day: float | None
    seed: int | None
    signals: Names | None
    horizon: int | None
    no_signal: bool
