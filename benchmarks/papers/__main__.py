"""Reruns each paper's experiment on the nearest real data, over several seeds.

    python -m benchmarks.papers DATA [EXPERIMENT ...]

Cells are the mean ± the standard deviation over seeds. "CPU s" is the time of one fit, on one thread.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks.papers.experiments import EXPERIMENTS

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("data", type=Path, help="the folder of real data (see benchmarks/papers/data.py)")
parser.add_argument("experiments", nargs="*", help=f"some of {', '.join(EXPERIMENTS)} (default: all)")
args = parser.parse_args()
if not args.data.is_dir():
    parser.error(f"{args.data} is not a folder")
if unknown := set(args.experiments) - set(EXPERIMENTS):
    parser.error(f"no experiment {', '.join(unknown)}: choose from {', '.join(EXPERIMENTS)}")

with threadpool_limits(1):
    for name in args.experiments or EXPERIMENTS:
        for grid in EXPERIMENTS[name](args.data):
            print(grid.title, grid.text(), sep="\n", end="\n\n", flush=True)
