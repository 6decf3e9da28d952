"""Next-day stock movement from prices, social-media posts and company relations.

Make a `Market` of your data frames, `train` a run on it, and ask the run to `predict`:

>>> import mansf
>>> market = mansf.Market(prices=prices, posts=posts, relations=relations)
>>> run = mansf.train(market, epochs=1)
>>> list(run.predict(market))
['as_of', 'target_date', 'ticker', 'p_up', 'score']

The examples in these docstrings use the tables of `mansf.generate`, a `market` of them, and a `run` trained on it.
"""

from importlib import import_module

# The `mansf` command starts in this package, and must not wait for pandas or even for `typing`. So each name is
# imported when it is first used.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._core import VERSION as __version__
    from ._market import Market, adapters, generate
    from ._results import Backtest, Embeddings, Evaluation, Explanation, Report, Summary
    from ._run import Run
    from ._scoring import backtest, evaluate, report
    from ._tasks import Epoch
    from ._training import Comparison, compare, train, walk_forward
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

__all__ = [
    "AdapterError",
    "Backtest",
    "BusyError",
    "Comparison",
    "DataError",
    "Embeddings",
    "Epoch",
    "Evaluation",
    "Explanation",
    "ForkError",
    "InternalError",
    "MansfError",
    "MansfWarning",
    "Market",
    "MissingFileError",
    "NetworkError",
    "Report",
    "Run",
    "SettingError",
    "Summary",
    "__version__",
    "adapters",
    "backtest",
    "compare",
    "evaluate",
    "generate",
    "report",
    "train",
    "walk_forward",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("._core", __name__).VERSION
        if name in ("errors", "options", "qlib", "torch"):
            return import_module(f".{name}", __name__)
        if name not in __all__:
            raise AttributeError(f"module 'mansf' has no attribute {name!r}")
        for home in ("errors", "_tasks", "_results", "_market", "_run", "_scoring", "_training"):
            names = vars(import_module(f".{home}", __name__))
            globals().update({public: names[public] for public in __all__ if public in names})
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
