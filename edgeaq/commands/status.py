"""List the daemons and stations on the config's broker, with the last sighting, model and faults of each.

Exits with 1 unless this config's daemon is online.
"""

import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from paho.mqtt.client import MQTTMessage

from edgeaq.commands.options import add_config_option
from edgeaq.config.file import load_config
from edgeaq.daemon.logs import printable
from edgeaq.mqtt.session import Session

HEADINGS = ("STATION", "STATE", "LAST SEEN", "MODEL", "FAULTS")


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> int:
    config = load_config(args.config)
    with Session(config.broker) as session:
        daemons = dict(_by("daemon", session.retained([config.topics.every_status])))
        stations = dict(_by("station", session.retained([config.topics.every_station("health")])))
    daemons.setdefault(config.topics.daemon, {"state": "has never connected"})
    online = {name for name, status in daemons.items() if status.get("state") == "online"}
    for name, status in daemons.items():
        counts = "".join(f", {kind} {count}" for kind, count in status.get("counts", {}).items())
        print(printable(f"daemon {name}: {status.get('state')}{counts}"))
        for fault in status.get("faults", ()):
            print(printable(f"  {fault['flag']}: {fault['reason']}"))
    rows = [_row(health, health.get("daemon") in online) for _, health in sorted(stations.items())]
    print(f"\n{_table([HEADINGS, *rows])}" if rows else "\nno station has sent PM2.5 yet")
    reasons = {
        fault["flag"]: fault["reason"] for health in stations.values() for fault in health.get("faults", ())
    }
    for flag, reason in reasons.items():
        print(printable(f"  {flag}: {reason}"))
    return 0 if config.topics.daemon in online else 1


def _by(key: str, messages: list[MQTTMessage]) -> Iterator[tuple[str, dict[str, Any]]]:
    for message in messages:
        with suppress(ValueError, KeyError, TypeError):  # another program may have left anything there
            content = json.loads(message.payload)
            yield str(content[key]), content


def _row(health: dict[str, Any], is_kept_up: bool) -> Sequence[str]:
    faults = ", ".join(fault["flag"] for fault in health.get("faults", ()))
    state = health.get("state") if is_kept_up else "unknown"
    cells = health["station"], state, health.get("last_seen"), health.get("model"), faults
    return [printable(str(cell or "-")) for cell in cells]


def _table(rows: list[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
