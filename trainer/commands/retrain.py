"""Fit a challenger for each deployed model, and replace the file if the challenger is better.

Both are tried on recent days that neither was fitted to. Stations with a calibration file and stored
reference hours need no settings; [[retrain.job]] tables in the config add files, batches and forecasts.
The exit status is 1 if a job failed or was held because its data looks faulty, and otherwise 0.
"""

import argparse
import logging
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from trainer.report import Grid
from trainer.retraining.jobs import plan
from trainer.retraining.running import Outcome, retrain

log = logging.getLogger(__name__)

MEMORY_PER_WORKER = 2**30  # with room for the daemon, on a small device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--dry-run", action="store_true", help="hold the trials, but replace nothing")
    parser.add_argument(
        "--trust-data", action="store_true", help="learn even from weeks that contradict the deployed model"
    )
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="default: as many as cores and memory allow")
    where.add_argument("--dask", metavar="ADDRESS", help="fit on the Dask cluster at tcp://HOST:PORT")


def run(args: argparse.Namespace) -> int:
    if args.workers is not None and args.workers < 1:
        raise UserError("--workers must be 1 or more")
    work = plan(load_config(args.config), args.config)
    if not work.jobs and not work.passed_over:
        log.info(
            "nothing to retrain: no stored station has both a calibration file and reference hours "
            "(see reference_topic), and the config has no [[retrain.job]]"
        )
        return 0
    if args.dask:
        with _cluster(args.dask):
            outcomes = retrain(work, -1, args.dry_run, args.trust_data)
    else:
        outcomes = retrain(
            work, max(1, min(args.workers or _affordable(), len(work.jobs))), args.dry_run, args.trust_data
        )
    counts = Counter(outcome.result for outcome in outcomes)
    print(_summary(outcomes).text(), ", ".join(f"{n} {result}" for result, n in counts.items()), sep="\n\n")
    return int("failed" in counts or "held" in counts)


def _affordable() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min(joblib.cpu_count(), memory // MEMORY_PER_WORKER)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise UserError('--dask needs Dask: in the edgeaq folder, run  pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError, RuntimeError) as error:
        raise UserError(f"cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        if sum(client.nthreads().values()) < 2:  # joblib would then quietly fit in this process
            raise UserError(f"the Dask cluster at {address} needs two workers or more")
        with joblib.parallel_config("dask"):
            yield


def _summary(outcomes: list[Outcome]) -> Grid:
    folder = os.path.commonpath([outcome.model.parent for outcome in outcomes])
    rows = []
    for outcome in outcomes:
        trial = outcome.trial
        figures = (trial.measure, trial.deployed, trial.challenger) if trial else ("", None, None)
        rows.append((str(outcome.model.relative_to(folder)), outcome.result, *figures, outcome.reason))
    columns = ("model", "result", "error", "deployed", "challenger", "")
    return Grid("Retraining", columns, rows, formats=dict.fromkeys(("deployed", "challenger"), ".3g"))
