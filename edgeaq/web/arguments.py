"""Reads the arguments of a request's query, and refuses a bad one with the reason."""

from collections.abc import Collection
from datetime import datetime
from zoneinfo import ZoneInfo

from flask import abort, request

from edgeaq.web.overview import Overview, StationView

YEARS = range(2001, 2100)


def choice(name: str, options: Collection[str]) -> str:
    """Return one of `options`. The first is the default."""
    given = request.args.get(name) or next(iter(options))
    if given not in options:
        abort(400, f"{name} must be one of {', '.join(options)}.")
    return given


def named_station(overview: Overview) -> StationView:
    if "station" not in request.args:
        abort(400, "The query needs station=NAME.")
    return overview.stations.get(request.args["station"]) or abort(404, "There is no station of that name.")


def moment(name: str, zone: ZoneInfo) -> datetime | None:
    """Return an ISO 8601 time or date. One without an offset is taken in `zone`."""
    if not (given := request.args.get(name)):
        return None
    try:
        # An offset's plus sign arrives as a space unless it was encoded.
        found = datetime.fromisoformat(given.replace(" ", "+") if "T" in given else given)
    except ValueError:
        found = None
    if not found or found.year not in YEARS:
        abort(400, f"{name} must be a date or time of this century, such as 2026-03-14 or 2026-03-14T08:00Z.")
    return found if found.tzinfo else found.replace(tzinfo=zone)
