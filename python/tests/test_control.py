"""Callbacks, progress, Ctrl-C, threads and forks."""

import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from conftest import bits, python

import mansf

SMALL = {"seeds": 1, "patience": 100}
ENDLESS = {"seeds": 1, "epochs": 10_000, "patience": 10_000}


@pytest.fixture
def hears_ctrl_c():
    """A shell starts a background job with SIGINT ignored, and Python and its children would keep ignoring it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_a_callback_that_stops_gives_the_run_of_so_many_epochs(market):
    stopped = mansf.train(market, epochs=9, out="run", callback=lambda epoch: epoch.epoch == 2, **SMALL)
    assert bits(stopped.predictions) == bits(mansf.train(market, epochs=2, **SMALL).predictions)


def test_a_stop_ends_one_fold_and_is_kept_in_the_checkpoint(market):
    seen = []

    def stop_then_fail(epoch):
        seen.append((epoch.fold, epoch.epoch))
        if seen == [(1, 1), (2, 1)]:
            raise ZeroDivisionError
        return epoch.fold == 1

    options = {"every": 12, "epochs": 3, "final": True, "out": "run", "callback": stop_then_fail, **SMALL}
    with pytest.raises(ZeroDivisionError):
        mansf.walk_forward(market, **options)
    run = mansf.walk_forward(market, resume=True, **options)
    assert list(run.history.groupby("fold")["epoch"].max()) == [1, 3] and seen[-1][0] is None


def test_a_callback_is_given_the_runs_own_scores(market):
    seen = []
    run = mansf.train(market, epochs=2, seeds=2, callback=seen.append)
    assert [epoch.valid_rank_ic for epoch in seen] == pytest.approx(
        list(run.history.groupby("epoch")["valid_rank_ic"].mean())
    )


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_ctrl_c_ends_training_which_then_resumes(market, hears_ctrl_c):
    def interrupt_soon(epoch):
        assert epoch.epoch < 100, "training went on after Ctrl-C"
        if epoch.epoch == 1:
            threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()

    with pytest.raises(KeyboardInterrupt):
        mansf.train(market, out="run", callback=interrupt_soon, **ENDLESS)
    with pytest.warns(mansf.MansfWarning, match="now takes 6"):
        resumed = mansf.train(market, out="run", resume=True, epochs=6)
    assert bits(resumed.predictions) == bits(mansf.train(market, **{**ENDLESS, "epochs": 6}).predictions)


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
@pytest.mark.parametrize("program", ["script", "command"])
def test_ctrl_c_ends_a_process_without_a_crash(folder, program, hears_ctrl_c):
    script = f"import mansf; mansf.train({str(folder)!r}, progress=True, **{ENDLESS})"
    command = ["-m", "mansf", "train", folder, "--out", "run", "--epochs", "10000", "--patience", "10000"]
    with subprocess.Popen(
        [sys.executable, *(command if program == "command" else ["-c", script])], stderr=subprocess.PIPE, text=True
    ) as child:
        next(line for line in child.stderr if "validation rank IC" in line)
        child.send_signal(signal.SIGINT)
        try:
            rest = child.communicate(timeout=60)[1]
        finally:
            child.kill()
    assert child.returncode == -signal.SIGINT and ("KeyboardInterrupt" in rest) == (program == "script")


def test_progress(market, capsys, caplog):
    with caplog.at_level(logging.INFO, "mansf"):
        mansf.train(market, epochs=1)
    assert capsys.readouterr() == ("", "") and "epoch  1/1  loss" in caplog.text
    mansf.train(market, epochs=1, progress=True)
    shown = capsys.readouterr().err
    assert "epoch  1/1  loss" in shown and "adapter: " in shown


def test_threads_give_what_each_would_alone(tables, market):
    def work(on, seed):
        return bits(mansf.train(on, seed=seed, epochs=2, **SMALL).predict())

    shared = mansf.Market(**tables)
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(work, [shared] * 3, range(3), timeout=300))
    assert together == [work(market, seed) for seed in range(3)]


def test_python_runs_while_the_core_works():
    """The core waits on a pipe that only another Python thread can fill."""
    if not hasattr(os, "mkfifo"):
        pytest.skip("it needs a named pipe")
    code = """if True:
        import os, threading, time, mansf
        market = mansf.Market(**mansf.generate(stocks=4, days=40))
        os.mkfifo("config.toml")
        def write():
            with open("config.toml", "w") as pipe:
                pipe.write("[training]\\nepochs = 2")
        threading.Timer(0.5, write).start()
        print(len(mansf.train(market, config="config.toml", hidden=8).history))
    """
    assert python(code).stdout == "2\n"


def test_two_threads_cannot_write_one_folder(market):
    def second_writer(epoch):
        with pytest.raises(mansf.BusyError):
            mansf.train(market, out="run", overwrite=True)
        Path("refused").touch()

    mansf.train(market, out="run", epochs=1, callback=second_writer, **SMALL)
    assert Path("refused").exists()


def predict(run, market):
    return bits(run.predict(market))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_works_before_the_first_call_and_is_told_why_not_after_it(folder):
    code = """if True:
        import gc, multiprocessing, sys, mansf
        def work():
            try:
                print(len(mansf.train(sys.argv[1], epochs=1, seeds=1).predict()), flush=True)
            except mansf.ForkError as error:
                globals().pop("run")
                gc.collect()
                print("spawn" in str(error), flush=True)
        def fork():
            child = multiprocessing.get_context("fork").Process(target=work)
            child.start()
            child.join()
            assert child.exitcode == 0
        mansf.Market
        fork()
        run = mansf.train(sys.argv[1], epochs=1, seeds=1)
        fork()
        print(len(run.predict()))
    """
    assert python(code, folder).stdout.split() == ["24", "True", "24"]


def test_a_spawned_child_takes_a_run_and_a_market(market, run):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(predict, (run, market)).get(300) == predict(run, market)


def test_a_market_is_read_once(tables):
    mansf.generate("market", stocks=24, days=120)
    market = mansf.Market.read("market")
    paper = {"preset": "paper", "hidden": 8, "heads": 2, "epochs": 1}
    mansf.train(market, **paper)
    Path("market/prices").rename("gone")
    Path("market/posts.jsonl").unlink()
    run = mansf.train(
        market, lookback=2, horizon=2, graph="correlation", test_from=market.dates[100], epochs=1, **SMALL
    )
    assert len(run.predict()) == len(mansf.train(market, **paper).predict()) == 24


def test_the_command_and_the_package_start_without_what_they_do_not_need():
    assert python("import sys, mansf.__main__; print('pandas' in sys.modules)").stdout == "False\n"
    assert python("import sys, mansf; mansf.Run; print('torch' in sys.modules)").stdout == "False\n"
