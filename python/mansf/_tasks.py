"""Follows a call of the core: its progress, warnings, epochs and errors, and Ctrl-C."""

from __future__ import annotations

import atexit
import importlib.util
import json
import logging
import os
import sys
import time
import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from . import _core
from ._arguments import reword, wrong_type
from .errors import (
    AdapterError,
    BusyError,
    DataError,
    ForkError,
    InternalError,
    MansfError,
    MansfWarning,
    MissingFileError,
    NetworkError,
    SettingError,
)

T = TypeVar("T")
LOG = logging.getLogger("mansf")
KINDS = {"setting": SettingError, "busy": BusyError, "adapter": AdapterError, "network": NetworkError}
# The core knows a frame by a name in these brackets, which no file of a market has.
FRAME = "<{}>"
POLL_SECONDS = 0.05
# After Ctrl-C the work gets this long to end. If it cannot, as while a driver compiles, it ends in the background.
GRACE_SECONDS = 0.5

_process: int | None = None
_running: set[_core.Task[Any]] = set()
_cancelled: set[_core.Task[Any]] = set()


@dataclass(frozen=True)
class Epoch:
    """What a training callback is given. Scores are means over the seeds that took the epoch.

    >>> seen = []
    >>> _ = mansf.train(market, epochs=2, callback=seen.append)
    >>> [epoch.epoch for epoch in seen]
    [1, 2]
    """

    epoch: int
    """From 1."""
    epochs: int
    """The most that there will be."""
    fold: int | None
    """From 1. It is None for the model of `final=True`, and so are the validation scores."""
    seeds: int
    seconds: float
    loss: float
    stop_on: str
    """Which validation score chooses the epoch to keep: "rank-ic", "mcc" or "loss"."""
    valid_loss: float | None
    valid_accuracy: float | None
    valid_mcc: float | None
    valid_rank_ic: float | None


Callback = Callable[[Epoch], object]


class _Display:
    """Notes always go to the logger "mansf". If progress is shown, they are also printed, above a bar."""

    def __init__(self, progress: bool | None, prints_notes: bool) -> None:
        ipython = sys.modules.get("IPython")
        self.in_notebook = hasattr(ipython.get_ipython() if ipython else None, "kernel")
        # A notebook paints standard error red.
        self.file = sys.stdout if self.in_notebook else sys.stderr
        self.is_shown = (self.in_notebook or bool(self.file and self.file.isatty())) if progress is None else progress
        self.prints_notes = prints_notes and self.is_shown
        self.bar: Any = None

    def note(self, text: str) -> None:
        LOG.info("%s", text)
        if self.prints_notes:
            self.close()
            print(text, file=self.file, flush=True)

    def progress(self, task: str, done: int, steps: int) -> None:
        if done >= steps:
            self.close()
        elif self.bar is not None:
            self.bar.update(done - self.bar.n)
        elif self.is_shown:
            has_widgets = self.in_notebook and importlib.util.find_spec("ipywidgets") is not None
            bar = importlib.import_module("tqdm.notebook" if has_widgets else "tqdm").tqdm
            self.bar = bar(desc=task, initial=done, total=steps, leave=False, file=self.file)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
        self.bar = None


def warn(text: str) -> None:
    """Points at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "mansf":
        frame, level = frame.f_back, level + 1
    warnings.warn(text, MansfWarning, stacklevel=level)


def _exception(kind: str, cause: str, setting: str | None, path: Path | None, line: int | None) -> MansfError:
    if path is None:
        error = KINDS.get(kind, MansfError)(reword(cause))
    else:
        name = str(path).strip("<>")
        is_frame = str(path) == FRAME.format(name)
        row = line - 1 if is_frame and line else line
        place = (f"{name}, row {row}" if is_frame else f"{path}:{row}") if line else name if is_frame else path
        error = (DataError if is_frame or os.path.lexists(path) else MissingFileError)(f"{place}: {reword(cause)}")
        error.source, error.row = name if is_frame else path, row
    error.setting = setting
    return error


def _await(tasks: Collection[_core.Task[Any]], seconds: float = float("inf")) -> None:
    deadline = time.monotonic() + seconds
    while not all(task.has_ended() for task in tasks) and time.monotonic() < deadline:
        time.sleep(0.002)


def _check_process() -> None:
    global _process
    _process = _process or os.getpid()
    if _process != os.getpid():
        raise ForkError(
            "this process was forked from one that had used mansf, and a fork loses the threads of mansf and of the "
            'GPU driver. Start workers with multiprocessing.get_context("spawn"), and pass them the market or the run'
        )


def call(
    start: Callable[[], _core.Task[T]],
    *,
    callback: Callback | None = None,
    progress: bool | None = None,
    prints_notes: bool = False,
    warned: list[str] | None = None,
    repeats: Collection[str] = (),
) -> T:
    """Starts a task and waits for its result. Warnings are added to `warned`, and those in `repeats` are left out."""
    if callback is not None and not callable(callback):
        raise wrong_type("callback", "a function", callback)
    _check_process()
    # What was cancelled may still hold a run folder or the adapter's memory.
    earlier = set(_cancelled)
    _await(earlier)
    _cancelled.difference_update(earlier)

    display, task = _Display(progress, prints_notes), start()
    try:
        _running.add(task)
        while True:
            kind, content = task.poll(POLL_SECONDS) or (None, None)
            if kind == "done":
                return cast(T, content)
            if kind == "error":
                raise _exception(*cast(Any, content))
            if kind == "panic":
                raise InternalError(f"this is a bug in mansf, so please report it: {content}")
            _pass_on(kind, content, task, display, callback, warned, repeats)
    except BaseException:
        task.cancel()
        _cancelled.add(task)
        _await([task], GRACE_SECONDS)
        raise
    finally:
        _running.discard(task)
        display.close()


def _pass_on(
    kind: str | None,
    content: Any,
    task: _core.Task[Any],
    display: _Display,
    callback: Callback | None,
    warned: list[str] | None,
    repeats: Collection[str],
) -> None:
    if kind == "progress":
        display.progress(*content)
    elif kind == "note":
        display.note(reword(content))
    elif kind == "warning" and content not in repeats:
        if warned is not None:
            warned.append(content)
        warn(reword(content))
    elif kind == "epoch":
        display.note(content[0])
        task.go_on(callback is not None and bool(callback(Epoch(**json.loads(content[1])))))


@atexit.register
def _end_all() -> None:
    """A thread that is still in the GPU driver when the process exits can crash it."""
    if _process == os.getpid():
        tasks = _running | _cancelled
        for task in tasks:
            task.cancel()
        _await(tasks)
