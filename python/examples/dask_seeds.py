"""Spreads seeds over a Dask cluster, one worker to a GPU, and scores their ensemble.

    pip install distributed
    python dask_seeds.py [DATA] [--scheduler tcp://HOST:8786]

Start each worker of a real cluster on its own GPU:

    CUDA_VISIBLE_DEVICES=0 dask worker tcp://HOST:8786 --nthreads 1

Without --scheduler, two workers start on this machine, and take its GPUs in turn.
"""

import argparse
import os

import pandas as pd
from distributed import Client, LocalCluster

import mansf


def train_seed(market: mansf.Market, seed: int) -> mansf.Run:
    return mansf.train(market, seed=seed, seeds=1, hidden=16, epochs=2)


def use_adapter(index: int) -> None:
    os.environ["MANSF_ADAPTER"] = str(index)


def local_client() -> Client:
    client = Client(LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None))
    adapters = mansf.adapters()
    gpus = adapters.index[adapters["kind"] == adapters["kind"].iloc[0]]
    for place, worker in enumerate(client.nthreads()):
        client.run(use_adapter, int(gpus[place % len(gpus)]), workers=[worker])
    return client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", help="a data folder that all workers can read [default: a generated market]")
    parser.add_argument("--scheduler", help="the address of a running cluster")
    parser.add_argument("--seeds", type=int, default=4)
    args = parser.parse_args()
    market = mansf.Market.read(args.data) if args.data else mansf.Market(**mansf.generate(stocks=30, days=200))

    with Client(args.scheduler) if args.scheduler else local_client() as client:
        # Each worker reads the market once, and keeps it on its GPU for all of its seeds.
        shared = client.scatter(market, broadcast=True, hash=False)
        futures = [client.submit(train_seed, shared, seed) for seed in range(args.seeds)]
        runs = client.gather(futures)
        workers = {worker for holders in client.who_has(futures).values() for worker in holders}
        if not args.scheduler:
            client.shutdown()

    predictions = pd.concat(run.predictions for run in runs)
    ensemble = predictions.groupby(["as_of", "target_date", "ticker"])[["p_up", "score"]].mean()
    print(f"{len(runs)} seeds on {len(workers)} workers")
    print(mansf.evaluate(ensemble, market).verdict)


if __name__ == "__main__":
    main()
