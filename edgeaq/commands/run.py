"""Run the daemon until it is told to stop. SIGHUP reloads the config."""

import gc
import logging
from argparse import ArgumentParser, Namespace

from edgeaq.commands.options import add_config_option
from edgeaq.config.child import ConfigChild
from edgeaq.daemon.logs import RateLimit

GC_THRESHOLD = 3000  # new objects; by default, every batch of readings would set off collections


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> None:
    gc.set_threshold(GC_THRESHOLD)
    loading = ConfigChild(args.config)
    from edgeaq.daemon.service import Service  # slow, so the child works meanwhile

    for handler in logging.getLogger().handlers:
        handler.addFilter(RateLimit())
    service = Service(loading.result(), args.config)
    gc.freeze()  # what exists by now stays, and need not be searched for garbage again
    service.run()
