"""Keeps a fault that repeats from filling the SD card."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from edgeaq.times import MINUTE

WINDOW = 10 * MINUTE
LINES_PER_WINDOW = 10
MAX_LINE_LENGTH = 500


class RateLimit(logging.Filter):
    """Passes a few lines of each kind in each window, as one printable line, and counts the rest."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        super().__init__()
        self._clock = clock
        self._window_end = clock() + WINDOW
        self._passed = Counter[str]()
        self._withheld = Counter[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if self._clock() > self._window_end:
            self._window_end = self._clock() + WINDOW
            self._passed.clear()
        kind = str(record.msg)
        if self._passed[kind] >= LINES_PER_WINDOW:
            self._withheld[kind] += 1
            return False
        self._passed[kind] += 1
        line = printable(record.getMessage()[:MAX_LINE_LENGTH])
        if withheld := self._withheld.pop(kind, 0):
            line += f" ({withheld} more such lines were left out)"
        record.msg, record.args = line, ()
        return True


def printable(text: str) -> str:
    """Topics and names come from strangers: a line break or an escape code in one must stay text."""
    return "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in text)
