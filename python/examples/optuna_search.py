"""Searches for settings with Optuna, and prunes the trials that fall behind.

    pip install optuna
    python optuna_search.py [DATA]

All trials share one market, whose features and posts are uploaded once. They are judged on the validation days, so the
test days stay a fair test of the winner.
"""

import argparse

import optuna

import mansf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", help="a data folder [default: a generated market]")
    parser.add_argument("--trials", type=int, default=8)
    args = parser.parse_args()
    market = mansf.Market.read(args.data) if args.data else mansf.Market(**mansf.generate(stocks=30, days=200))
    runs: dict[int, mansf.Run] = {}

    def objective(trial: optuna.Trial) -> float:
        def report(epoch: mansf.Epoch) -> None:
            trial.report(epoch.valid_rank_ic or 0.0, epoch.epoch)
            if trial.should_prune():
                raise optuna.TrialPruned

        runs[trial.number] = run = mansf.train(
            market,
            hidden=trial.suggest_int("hidden", 8, 16, step=8),
            learning_rate=trial.suggest_float("learning_rate", 1e-5, 1e-2, log=True),
            seeds=1,
            epochs=3,
            callback=report,
            progress=False,
        )
        return float(run.metrics["rank_ic"]["valid"])

    sampler, pruner = optuna.samplers.TPESampler(seed=0), optuna.pruners.MedianPruner(n_startup_trials=2)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
    study.optimize(objective, n_trials=args.trials)
    print(
        f"{len(study.trials) - len(runs)} of {len(study.trials)} trials were pruned. The best has {study.best_params}."
    )
    print(runs[study.best_trial.number].evaluate(importance_days=0).verdict)


if __name__ == "__main__":
    main()
