"""Capture what the config's sources, references and outlook send, as lines of JSON for `edgeaq replay`."""

import logging
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack, suppress
from math import inf

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.mqtt.session import Session
from edgeaq.storage.recording import Captured

log = logging.getLogger(__name__)

TURN = 0.1  # seconds at each broker


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)
    parser.add_argument("--seconds", type=float, default=inf, help="how long; default: until Ctrl-C")


def run(args: Namespace) -> None:
    config = load_config(args.config)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        sessions = {broker: stack.enter_context(Session(broker)) for broker in config.brokers}
        for broker, session in sessions.items():
            session.subscribe(config.subscriptions(broker), qos=1)
        log.info("recording; Ctrl-C ends it")
        end = time.monotonic() + args.seconds
        while time.monotonic() < end:
            for broker, session in sessions.items():
                url = None if broker == config.broker else broker.url
                for message in session.messages(TURN):
                    arrival = time.time() - time.monotonic() + message.timestamp
                    print(
                        Captured(arrival, message.topic, bytes(message.payload), message.retain, url).line(),
                        flush=True,
                    )
