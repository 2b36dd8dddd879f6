"""What a user can say about a file that the file does not say itself."""

import argparse
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class TableOptions:
    timezone: str | None = None

    @classmethod
    def from_args(cls, args: argparse.Namespace, prefix: str = "") -> Self:
        return cls(getattr(args, f"{prefix}_timezone", None) or args.timezone)


def add_table_options(parser: argparse.ArgumentParser, prefix: str = "") -> None:
    parser.add_argument(f"--{prefix}-timezone" if prefix else "--timezone", metavar="ZONE")
