"""Send a test alert to ntfy and to the webhook that the config's [alerts] table names.

Exits with 1 if one of them did not take it. Real alerts are delivered by `edgeaq web`.
"""

import sys
from argparse import ArgumentParser, Namespace
from datetime import UTC, datetime

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.errors import UserError
from edgeaq.providers.http import ServiceError
from edgeaq.web.notices import HeardAlert, Notice
from edgeaq.web.recipients import recipients_of

TEXT = "This is a test. Alerts will come here while `edgeaq web` is running."


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> int:
    settings = load_config(args.config).alerts
    recipients = recipients_of(settings) if settings else []
    if not recipients:
        raise UserError(
            f"{args.config} names no recipient: set ntfy_url_file or webhook_url_file in [alerts]"
        )
    alerts = {"edgeaq": HeardAlert("test", "test", datetime.now(UTC).isoformat(), TEXT)}
    status = 0
    for recipient in recipients:
        try:
            recipient.send(Notice("test", alerts, {}, alerts), str)
            print(f"{recipient.name}: sent")
        except ServiceError as error:
            print(f"edgeaq: {recipient.name}: {error}", file=sys.stderr)
            status = 1
    return status
