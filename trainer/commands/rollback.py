"""Bring back the model that `edgeaq retrain` last replaced, with its report.

A running daemon takes it up within seconds. The rejected model is kept as MODEL.rejected, and retraining
leaves the file alone until that is deleted.
"""

import argparse
from pathlib import Path

from trainer.retraining.deployment import REJECTED, roll_back, with_ending


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL", help="the file that the daemon's config names")


def run(args: argparse.Namespace) -> None:
    name = roll_back(args.model)
    print(f"{args.model} is {name} again; delete {with_ending(args.model, REJECTED)} to resume retraining")
