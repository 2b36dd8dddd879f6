"""Serve the dashboard, the JSON API and /metrics, take readings from HTTP devices, and deliver alerts.

It runs beside `edgeaq run`, on the same config, until it is told to stop.
"""

import logging
from argparse import ArgumentParser, Namespace
from importlib.util import find_spec

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.daemon.logs import RateLimit
from edgeaq.errors import UserError

INSTALL_WEB = (
    'this command needs the web extra: in the edgeaq folder, run `pip install ".[web]"` or, '
    "on a device, `sudo deploy/install.sh`"
)


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument(
        "--device-token", action="store_true", help="print the token that can upload but not read, and exit"
    )


def run(args: Namespace) -> None:
    if not (find_spec("flask") and find_spec("waitress")):
        raise UserError(INSTALL_WEB)
    config = load_config(args.config)
    from edgeaq.web.access import read_tokens
    from edgeaq.web.service import serve

    if not args.device_token:
        for handler in logging.getLogger().handlers:
            handler.addFilter(RateLimit())
        serve(config)
    elif config.web.token_file:
        print(read_tokens(config.web.token_file).device)
    else:
        raise UserError("[web] has no token_file, so only this machine can upload, and it needs no token")
