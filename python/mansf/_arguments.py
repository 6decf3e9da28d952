"""Keyword arguments to the options that the core parses, and the core's advice back to keyword arguments."""

from __future__ import annotations

import datetime
import difflib
import numbers
import os
import tempfile
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, NamedTuple, Optional, TypeVar

import numpy as np
import pandas as pd

from . import _core

Options = list[tuple[str, Optional[str]]]
F = TypeVar("F", bound=Callable[..., Any])

# Names that the commands have for an option, or that the core has for an argument.
OTHER_NAMES = {"from": "start", "from_": "start", "to": "end", "column": "columns", "real_move": "real_moves"}
IN_MESSAGES = {"data": "`market`", "json": "`to_dict()`"}
EXPECTED = {"int": "an int", "float": "a number", "date": "a date", "path": "a path", "str": "a str"}


class Option(NamedTuple):
    kind: str
    is_list: bool
    help: str


@cache
def options_of(call: str) -> dict[str, Option]:
    return {name: Option(*rest) for name, *rest in _core.describe_options(call)}  # type: ignore[arg-type]


def wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"`{name}` must be {expected}, not {type(value).__name__}")


def path_of(name: str, value: object) -> str:
    if not isinstance(value, (str, os.PathLike)):
        raise wrong_type(name, "a path", value)
    return os.fsdecode(value)


def _text(name: str, kind: str, value: object) -> str:
    """One value, as it would be typed."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if is_number and isinstance(value, numbers.Integral) and (kind in ("int", "float") or name == "adapter"):
        return str(int(value))
    if is_number and isinstance(value, numbers.Real) and kind == "float":
        return repr(float(value))
    if isinstance(value, (datetime.date, np.datetime64)) and kind == "date":
        return str(pd.Timestamp(value).date())
    if isinstance(value, datetime.time) and kind == "str":
        return value.isoformat()
    if isinstance(value, str) and kind not in ("int", "float"):
        return value
    if isinstance(value, os.PathLike) and kind in ("path", "str"):
        return os.fsdecode(value)
    raise wrong_type(name, EXPECTED[kind], value)


def date_of(name: str, value: object) -> str:
    return _text(name, "date", value)


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, (str, bytes)) else [value]


def _values(name: str, option: Option, value: Any) -> list[str | None]:
    """What the option would be given on the command line, once for each entry."""
    if option.kind == "bool":
        if not isinstance(value, (bool, np.bool_)):
            raise wrong_type(name, "True or False", value)
        return [None] if value else []
    if name == "shard" and isinstance(value, tuple):
        return ["/".join(_text(name, "int", part) for part in value)]
    if not option.is_list:
        return [_text(name, option.kind, value)]
    if isinstance(value, Mapping) and name in ("columns", "where", "grid"):
        # In a grid, features that go together are joined by "+".
        def spelt(item: object) -> str:
            return str(item).lower() if isinstance(item, bool) else "+".join(map(str, _items(item)))

        return [f"{key}={','.join(map(spelt, _items(items)))}" for key, items in value.items()]
    pairs = name == "real_moves"
    return [
        f"{item[0]}:{date_of(name, item[1])}" if pairs and isinstance(item, tuple) else _text(name, option.kind, item)
        for item in _items(value)
    ]


def convert(call: str, given: Mapping[str, object]) -> Options:
    """Refuses a name that the call does not have, and a value of the wrong type."""
    known, options = options_of(call), Options()
    for name, value in given.items():
        if name not in known:
            close = difflib.get_close_matches(OTHER_NAMES.get(name, name), known, 1)
            advice = f"Did you mean `{close[0]}`?" if close else f"Its options are {', '.join(sorted(known))}."
            raise TypeError(f"{call}() has no option `{name}`. {advice}")
        if value is not None:
            options += [(name, text) for text in _values(name, known[name], value)]
    return options


@contextmanager
def converted(call: str, given: Mapping[str, Any]) -> Iterator[Options]:
    """The same, where `init` and `config` may also be runs. Those are saved for as long as the call takes."""
    given = dict(given)
    with ExitStack() as stack:
        for name, file in (("init", ""), ("config", "config.toml")):
            if hasattr(given.get(name), "save"):
                folder = stack.enter_context(tempfile.TemporaryDirectory())
                given[name].save(folder)
                given[name] = os.path.join(folder, file)
        yield convert(call, given)


def only(call: str, options: Options) -> Options:
    return [option for option in options if option[0] in options_of(call)]


def _spell(name: str, value: str | None) -> str | None:
    option = options_of("train").get(name) or options_of("predict").get(name) or options_of("report").get(name)
    if value is None:
        return f"{name}=True" if option and option.kind == "bool" else IN_MESSAGES.get(name)
    if name in ("columns", "where"):
        return "{}={{{!r}: {!r}}}".format(name, *value.split("=", 1))
    return f"{name}={[value] if name == 'real_moves' else value!r}"


def reword(message: str) -> str:
    """A message of the core, with its advice in the form of keyword arguments."""
    return _core.reword(message, _spell)


def lists_options(call: str) -> Callable[[F], F]:
    """Ends a docstring with the call's options, in the words and with the defaults of `--help`."""

    def document(function: F) -> F:
        lines = [
            textwrap.fill(f"{name}: {option.help}", 110, initial_indent=" " * 4, subsequent_indent=" " * 8)
            for name, option in options_of(call).items()
        ]
        first, _, rest = (function.__doc__ or "").partition("\n")
        function.__doc__ = f"{first}\n{textwrap.dedent(rest).rstrip()}\n\nOptions:\n" + "\n".join(lines)
        return function

    return document
