"""Capture what the config's sources, references and outlook send, as lines of JSON for `edgeaq replay`."""

import logging
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from math import inf

from edgeaq.commands.options import add_config_option
from edgeaq.daemon.config_file import load_config
from edgeaq.daemon.listening import Visit
from edgeaq.daemon.recording import Captured

log = logging.getLogger(__name__)

TURN = 0.1  # seconds at each broker


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--seconds", type=float, default=inf, help="how long; default: until Ctrl-C")


def run(args: Namespace) -> None:
    config = load_config(args.config)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        visits = {broker: stack.enter_context(Visit(broker)) for broker in config.brokers}
        for broker, visit in visits.items():
            visit.subscribe(config.subscriptions(broker), qos=1)
        log.info("recording; Ctrl-C ends it")
        end = time.monotonic() + args.seconds
        while time.monotonic() < end:
            for broker, visit in visits.items():
                url = None if broker == config.broker else broker.url
                for message in visit.messages(TURN):
                    arrival = time.time() - time.monotonic() + message.timestamp
                    print(
                        Captured(arrival, message.topic, bytes(message.payload), message.retain, url).line(),
                        flush=True,
                    )
