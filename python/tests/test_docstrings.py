import doctest
import importlib
import inspect

import pytest

import mansf
from mansf import options
from mansf._arguments import options_of

MODULES = [
    "mansf",
    *(f"mansf.{name}" for name in ("_market", "_results", "_run", "_scoring", "_tasks", "_training", "qlib")),
]
EXAMPLES = [
    test for name in MODULES for test in doctest.DocTestFinder().find(importlib.import_module(name)) if test.examples
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example, request, tables, market, run):
    example.globs = {"mansf": mansf, "market": market, "run": run, **tables}
    if example.name.startswith("mansf.qlib"):
        example.globs["dataset"] = request.getfixturevalue("dataset")
    assert doctest.DocTestRunner().run(example).failed == 0


def test_every_public_function_has_an_example():
    public = [getattr(mansf, name) for name in mansf.__all__]
    classes = [one for one in public if inspect.isclass(one) and not issubclass(one, Exception)]
    members = [member for one in classes for name, member in inspect.getmembers(one) if not name.startswith("_")]
    functions = [one for one in public + members if inspect.isroutine(one) or isinstance(one, property)]
    assert len(functions) > 20
    assert [one for one in functions if ">>>" not in (one.__doc__ or "")] == []


@pytest.mark.parametrize(
    "call",
    [
        "Market",
        "train",
        "walk_forward",
        "compare",
        "predict",
        "explain",
        "embeddings",
        "evaluate",
        "backtest",
        "report",
        "generate",
    ],
)
def test_the_typed_options_are_those_of_the_core(call):
    typed = getattr(options, call.title().replace("_", "") + "Options")
    assert set(typed.__annotations__) == set(options_of(call))


def test_help_has_the_defaults_that_training_takes(market):
    settings = mansf.train(market, callback=lambda epoch: True).config
    help = " ".join(mansf.train.__doc__.split())
    assert f"epochs: The most passes over the training days [ranking: {settings['training']['epochs']};" in help
    assert f"attention layer [ranking: {settings['model']['heads']};" in help
