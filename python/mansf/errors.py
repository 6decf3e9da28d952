"""The exceptions, by kind. A wrong type or a misspelt option raises Python's own `TypeError`."""

from __future__ import annotations

from pathlib import Path


class MansfError(Exception):
    """The base of mansf's exceptions."""

    setting: str | None = None
    """The option that is at fault or would help, if there is one."""


class SettingError(MansfError, ValueError):
    """An option is out of range, or does not suit the data or another option."""


class DataError(MansfError, ValueError):
    """A table, a file or a run folder cannot be read, written or used."""

    source: str | Path | None = None
    """The name of the frame, such as "prices", or the path."""
    row: int | None = None
    """A frame's row, counted from 0 as `iloc` does, or a file's line, counted from 1."""


class MissingFileError(DataError, FileNotFoundError):
    """A file or a folder is not there."""


class BusyError(MansfError):
    """Another process or thread is writing this run folder."""


class AdapterError(MansfError, RuntimeError):
    """There is no usable GPU or software adapter, or it has failed or run out of memory."""


class NetworkError(MansfError, ConnectionError):
    """A model hub cannot be reached, or has refused."""


class ForkError(MansfError, RuntimeError):
    """This process was forked from one that had used mansf. Start workers with "spawn" or "forkserver"."""


class InternalError(MansfError, RuntimeError):
    """A bug in mansf."""


class MansfWarning(UserWarning):
    """Something may make a result other than you expect."""
