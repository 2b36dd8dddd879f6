"""Options that several commands share."""

from argparse import ArgumentParser
from pathlib import Path

DEFAULT_CONFIG = Path("/etc/edgeaq/edgeaq.toml")


def add_config_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--config", type=Path, default=DEFAULT_CONFIG, metavar="FILE", help="default: %(default)s"
    )
