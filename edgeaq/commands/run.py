"""Run the daemon until it is told to stop. SIGHUP reloads the config."""

import logging
import os
from argparse import ArgumentParser, Namespace

from edgeaq.commands.options import add_config_option
from edgeaq.daemon.logs import RateLimit


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> None:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # read when numpy is imported; its threads would only spin
    from edgeaq.daemon.service import Service

    for handler in logging.getLogger().handlers:
        handler.addFilter(RateLimit())
    Service(args.config).run()
