"""Bring back the models that `edgeaq retrain` replaced, with their reports.

Name the models, or give --config to undo the whole of the latest run that replaced any. Nothing changes
unless all of them can go back. A running daemon takes them up within seconds. Each rejected model is kept
as MODEL.rejected, and retraining leaves the file alone until that is deleted.
"""

import argparse
from pathlib import Path

from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from trainer.retraining.deployment import (
    PREVIOUS,
    REJECTED,
    earlier_name,
    installing_run,
    roll_back,
    with_ending,
)
from trainer.retraining.jobs import plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="*", type=Path, metavar="MODEL", help="files that the daemon's config names"
    )
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="undo the latest run of this config's jobs"
    )
    parser.add_argument("--steps", type=int, default=1, metavar="N", help="how many replacements to undo (1)")


def run(args: argparse.Namespace) -> None:
    if bool(args.models) == bool(args.config):
        raise UserError("name the models to roll back, or give --config to undo the latest run, but not both")
    if args.steps < 1 or (args.config and args.steps > 1):
        raise UserError("--steps is 1 or more, for named models. To undo several runs, repeat the command")
    models = (
        _of_latest_run(args.config)
        if args.config
        else {path.resolve(): path for path in args.models}.values()
    )
    names = {model: earlier_name(model, args.steps) for model in models}
    for model, name in names.items():
        roll_back(model, args.steps)
        print(f"{model} is {name} again; delete {with_ending(model, REJECTED)} to resume retraining")


def _of_latest_run(config: Path) -> list[Path]:
    work = plan(load_config(config), config)
    models = [*(job.model for job in work.jobs), *work.passed_over]
    runs = {model: installing_run(model) for model in models if with_ending(model, PREVIOUS).exists()}
    if not (latest := max(runs.values(), default="")):
        raise UserError(f"no model of {config} is on record as replaced by a run: name the models")
    return [model for model, start in runs.items() if start == latest]
