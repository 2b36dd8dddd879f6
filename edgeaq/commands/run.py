"""Run the daemon until it is told to stop. SIGHUP reloads the config."""

import logging
from argparse import ArgumentParser, Namespace

from edgeaq.commands.options import add_config_option
from edgeaq.daemon.footprint import defer_heavy_imports, settle_memory
from edgeaq.daemon.logs import RateLimit


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> None:
    defer_heavy_imports()
    from edgeaq.config.file import load_config

    config = load_config(args.config)
    from edgeaq.daemon.service import Service  # slow to import, so a bad config is refused first

    for handler in logging.getLogger().handlers:
        handler.addFilter(RateLimit())
    service = Service(config, args.config)
    settle_memory()
    service.run()
