import copy
import pickle

import pandas as pd
import pytest

import mansf

pytest.importorskip("qlib")
from qlib.contrib.eva.alpha import calc_ic
from qlib.utils import init_instance_by_config

from mansf.qlib import MansfModel


@pytest.fixture(scope="module")
def model(dataset, tables):
    kwargs = {"posts": tables["posts"], "epochs": 3, "seeds": 1}
    return init_instance_by_config({"class": "MansfModel", "module_path": "mansf.qlib", "kwargs": kwargs}).fit(dataset)


def test_it_scores_every_row_and_qlib_finds_the_same_rank_ic(model, dataset):
    scores, labels = model.predict(dataset), dataset.prepare("test", col_set="label").iloc[:, 0]
    assert scores.index.equals(labels.index) and scores.notna().all()
    assert any(name.startswith("file.") for name in model.run.config["model"]["features"])
    theirs = calc_ic(scores, labels)[1].dropna()
    with pytest.warns(mansf.MansfWarning, match="prices are not in yet"):
        ours = mansf.evaluate(scores, model._market(dataset)[0]).daily_ic["rank_ic"]
    assert len(theirs) == 18 and list(ours) == pytest.approx(list(theirs))


def test_the_segments_give_the_splits(model, dataset, market):
    assert list(model.run.folds.loc[0, ["train_from", "valid_from", "test_from"]]) == list(market.dates[[6, 81, 101]])


def test_it_can_be_stored_as_qlibs_recorder_stores_it(model, dataset):
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(model)).predict(dataset), model.predict(dataset))


def test_another_label_is_warned_of(dataset):
    with pytest.warns(mansf.MansfWarning, match="label is not the return over 5"):
        MansfModel(horizon=5, epochs=1, seeds=1).fit(dataset)


def test_a_dataset_that_ends_with_its_validation_days(dataset, market):
    short = copy.copy(dataset)
    short.segments = {"train": dataset.segments["train"], "valid": (dataset.segments["valid"][0], market.dates[-1])}
    model = MansfModel(epochs=1, seeds=1).fit(short)
    with pytest.warns(mansf.MansfWarning, match="in-sample"):
        assert model.predict(short, "valid").notna().all()
