"""Training one run, a run of many folds, or many runs."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import converted, lists_options, only
from ._market import Market, as_market
from ._results import Result, frame
from ._run import Run
from ._tasks import Callback
from .options import CompareOptions, Path, TrainOptions, WalkForwardOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


def _train(
    name: str, market: object, callback: Callback | None, progress: bool | None, given: Mapping[str, Any]
) -> Run:
    with converted(name, given) as options:
        on = as_market(market, only("reading", options))
        result = on._call(
            lambda core: _core.train(core, on._options + options, name == "walk_forward"),
            callback=callback,
            progress=progress,
            prints_notes=True,
        )
    return Run(*result, on)


@lists_options("train")
def train(
    market: Market | Path,
    *,
    callback: Callback | None = None,
    progress: bool | None = None,
    **options: Unpack[TrainOptions],
) -> Run:
    """Trains a model on the training days, keeps its best epoch on the validation days, and scores the test days.

    Nothing is written unless `out` names a run folder. That one also gets checkpoints, so that `resume=True` can go on
    after Ctrl-C or a crash. `init` and `config` take a `Run` as well as a path.

    Args:
        market: a `Market`, or a data folder.
        callback: it is given an `Epoch` after each one. If it returns True, the seeds in training stop and keep their
            best epoch so far; later folds are still trained. If it raises an exception, so does this call.
        progress: whether to show a bar and a line for each epoch. The default does so in terminals and notebooks. The
            lines also go to the logger "mansf".

    >>> run = mansf.train(market, hidden=8, epochs=5, callback=lambda epoch: epoch.epoch == 2)
    >>> int(run.history["epoch"].max())
    2
    """
    return _train("train", market, callback, progress, options)


@lists_options("walk_forward")
def walk_forward(
    market: Market | Path,
    *,
    callback: Callback | None = None,
    progress: bool | None = None,
    **options: Unpack[WalkForwardOptions],
) -> Run:
    """Trains a new model for each run of `every` test days, and joins their predictions into one run. See `train`.

    >>> len(mansf.walk_forward(market, every=12, epochs=1, seeds=1).folds)
    2
    """
    return _train("walk_forward", market, callback, progress, options)


class Comparison(Result):
    """Several models and settings, on the same samples.

    Attributes:
        table: a row for each job, by model and then from the best on the validation days. Only a model's best settings
            get test scores.
    """

    def __init__(self, values: str, text: str, market: Market) -> None:
        super().__init__(values, text)
        self.table = frame({**row, "settings": " ".join(row["settings"])} for row in self["rows"])
        self._market = market

    def run(self, row: int) -> Run:
        """The run of a row of the table.

        >>> mansf.compare(market, models="price", epochs=1).run(0).config["model"]["name"]
        'price'
        """
        run = Run.open(self["rows"][row]["run"])
        run._market = self._market
        return run


@lists_options("compare")
def compare(
    market: Market | Path,
    *,
    callback: Callback | None = None,
    progress: bool | None = None,
    **options: Unpack[CompareOptions],
) -> Comparison:
    """Trains several models and settings on the same samples, and gives one table. See `train` for the arguments.

    `grid` maps settings to the values to try. Unlike the command, this keeps its runs only as long as the result lives,
    unless `out` names a folder for them. Those that are in that folder already are not trained again. With a
    `callback` the jobs train one at a time, so that it sees and can stop each of them.

    >>> comparison = mansf.compare(market, models=["price"], grid={"hidden": [4, 8]}, epochs=1)
    >>> sorted(comparison.table["settings"])
    ['hidden=4', 'hidden=8']
    """
    scratch = None if options.get("out") is not None else tempfile.mkdtemp(prefix="mansf-")
    try:
        with converted("compare", {**options, "out": scratch or options["out"]}) as given:
            on = as_market(market, only("reading", given))
            how = {"callback": callback, "progress": progress, "prints_notes": True}
            result = on._call(lambda core: _core.compare(core, on._options + given, callback is not None), **how)
            comparison = Comparison(*result, on)
    except BaseException:
        _remove(scratch, os.getpid())
        raise
    weakref.finalize(comparison, _remove, scratch, os.getpid())
    return comparison


def _remove(folder: str | None, owner: int) -> None:
    """A forked child leaves its parent's folder alone."""
    if folder is not None and owner == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)
