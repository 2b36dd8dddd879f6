"""Tells systemd how the service is doing, by the protocol of sd_notify(3)."""

import os
import socket
import time
from contextlib import suppress


def notify(*assignments: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            abstract = address.startswith("@")
            channel.sendto(
                "\n".join(assignments).encode(),
                socket.MSG_DONTWAIT,
                "\0" + address[1:] if abstract else address,
            )


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def notify_busy() -> None:
    """Ask for another minute, during work that holds up the start or the loop."""
    notify("EXTEND_TIMEOUT_USEC=60000000", "WATCHDOG=1")
