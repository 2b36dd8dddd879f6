"""How the pages put numbers, times and faults into words."""

from collections.abc import Callable
from datetime import date, datetime

from edgeaq.times import DAY, HOUR, MINUTE
from edgeaq.web.charts import amount

STEADY_WITHIN = 3.0  # µg/m³


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:] + ("" if text.endswith(".") else ".")


def percent(share: float | None) -> str:
    """Return a share that is rounded to neither 0% nor 100% unless it nearly is."""
    if share is None:
        return "–"
    return f"{min(max(share, 0.01), 0.99) if 0.001 < share < 0.999 else share:.0%}"


def ago(moment: datetime | None, now: float) -> str:
    if moment is None:
        return "never"
    seconds = now - moment.timestamp()
    if seconds < -2 * MINUTE:
        return "in the future, by a wrong clock"
    for least, length, unit in ((2 * DAY, DAY, "days"), (2 * HOUR, HOUR, "hours"), (MINUTE, MINUTE, "min")):
        if seconds >= least:
            return f"{seconds // length:.0f} {unit} ago"
    return "just now"


def day_name(day: date, today: date) -> str:
    return {0: "Today", 1: "Tomorrow"}.get((day - today).days, f"{day:%A}")


def long_date(day: date) -> str:
    return f"{day.day} {day:%b %Y}"


def direction(change: float) -> str:
    return "steady" if abs(change) < STEADY_WITHIN else "rising" if change > 0 else "falling"


def flag_words(flag: str) -> str:
    return flag.replace("_", " ").replace("pm25", "PM2.5").replace("pm10", "PM10").replace("pm ", "PM ")


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


FILTERS: dict[str, Callable[..., str]] = {
    function.__name__: function
    for function in (amount, sentence, percent, ago, day_name, long_date, direction, flag_words, plural)
}
