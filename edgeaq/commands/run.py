"""Run the daemon until it is told to stop. SIGHUP reloads the config."""

import gc
import logging
from argparse import ArgumentParser, Namespace

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.daemon.logs import RateLimit

GC_THRESHOLD = 3000  # new objects; by default, every batch of readings would set off collections


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> None:
    gc.set_threshold(GC_THRESHOLD)
    config = load_config(args.config)
    from edgeaq.daemon.service import Service  # slow to import, so a bad config is refused first

    for handler in logging.getLogger().handlers:
        handler.addFilter(RateLimit())
    service = Service(config, args.config)
    gc.freeze()  # what exists by now stays, and need not be searched for garbage again
    service.run()
