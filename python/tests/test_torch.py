import numpy as np
import pytest

import mansf

torch = pytest.importorskip("torch")
TINY = {"hidden": 8, "epochs": 1, "seeds": 1}


@pytest.fixture(scope="module")
def uneven():
    """With missing bars, and with edges that have dates and kinds."""
    tables = mansf.generate(stocks=24, days=120, signals=["price", "text", "dated-edge"])
    return mansf.Market(**{**tables, "prices": tables["prices"].drop(index=[116, 236, 237, 478])})


@pytest.mark.parametrize(
    "options",
    [
        {"lookback": 3, "loss": "cross-entropy", "learning_rate": 0.02},
        {"preset": "paper", "model": "text-gcn"},
        {"loss": "cross-entropy", "model": "price"},
        {"model": "stocknet", "word_hidden": 8},
        {"model": "stocknet-technical"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore::mansf.MansfWarning")
def test_the_module_predicts_what_the_run_does(uneven, options):
    run = mansf.train(uneven, **TINY, **options)
    for days in ({}, {"start": uneven.dates[-6]}):
        model, batch = run.to_torch(**days)
        logits = model(batch)[0][-1] if options.get("model", "").startswith("stocknet") else model(batch)
        ours = run.predict(**days)
        assert batch.windows[["as_of", "ticker"]].equals(ours[["as_of", "ticker"]])
        np.testing.assert_allclose(logits.softmax(1)[:, 1].detach(), ours["p_up"], atol=2e-6)
        assert ours["p_up"].std() > 1e-4


def test_each_seed_of_a_ranking(run):
    def score(seed):
        model, batch = run.to_torch(seed=seed)
        return model(batch).diff(dim=1).detach().numpy()

    # The run's score is the mean of its seeds' standardised scores, and so linear in theirs.
    scores = np.hstack([*map(score, range(3)), np.ones((24, 1))])
    weights, residual, *_ = np.linalg.lstsq(scores, run.predict()["score"].to_numpy(), rcond=None)
    assert (weights[:3] > 0).all() and residual < 1e-8


def test_the_batch_trains_the_module(market, run):
    from mansf.torch import ranking_loss, standard_ranks

    model, batch = run.to_torch(start=market.dates[-12], end=market.dates[-3])
    ranks = standard_ranks(torch.tensor(batch.windows["forward_return"].to_numpy()).view(10, 24))
    optimizer, losses = torch.optim.Adam(model.parameters(), 1e-2), []
    for _ in range(10):
        optimizer.zero_grad()
        losses.append(ranking_loss("rank", model(batch), ranks))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.9 * losses[0]
