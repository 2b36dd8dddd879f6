"""The routes for programs: the JSON API, the history as CSV, and /metrics."""

import csv
import re
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from types import SimpleNamespace
from typing import Any

from flask import Blueprint, Response, abort, request
from msgspec import Raw
from msgspec.json import encode
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized
from werkzeug.wsgi import wrap_file

from edgeaq import __version__
from edgeaq.spreadsheets import as_text
from edgeaq.storage.queries import HistoryRow
from edgeaq.times import DAY, iso, local_date, local_time
from edgeaq.web import metrics
from edgeaq.web.access import Access
from edgeaq.web.arguments import choice, moment, named_station
from edgeaq.web.history import daily_means
from edgeaq.web.overview import Overview, StationView, WebParts, open_overview
from edgeaq.web.server import BUFFERED_BYTES

MAX_DAYS = 367  # in one request for history: any calendar year, with a day to spare
DEFAULT_DAYS = 7
JSON = "application/json"
HISTORY_COLUMNS = ("time", *HistoryRow._fields[1:])


def api_routes(parts: WebParts, access: Access) -> Blueprint:
    routes = Blueprint("api", __name__)

    @routes.before_request
    def require_token() -> None:
        if not access.may_read():
            reason = "Send the token of token_file in the header `Authorization: Bearer TOKEN`."
            raise Unauthorized(reason, www_authenticate=WWWAuthenticate("bearer"))

    @routes.get("/api/stations")
    def stations() -> Response:
        with open_overview(parts) as overview:
            return _spooled(_json_list(map(_station, _chosen(overview))), JSON)

    @routes.get("/api/forecasts")
    def forecasts() -> Response:
        with open_overview(parts) as overview:
            return _spooled(_json_list(map(_forecasts, _chosen(overview))), JSON)

    @routes.get("/api/status")
    def status() -> Response:
        with open_overview(parts) as overview:
            return Response(encode(_status(overview)), mimetype=JSON)

    @routes.get("/api/history")
    def history() -> Response:
        with open_overview(parts) as overview:
            return _spooled(_json_list(map(_history_entry, _history(named_station(overview)))), JSON)

    @routes.get("/api/history.csv")
    def history_csv() -> Response:
        with open_overview(parts) as overview:
            station = named_station(overview)
            response = _spooled(_history_csv(station), "text/csv")
        file_name = re.sub(r"[^A-Za-z0-9_-]+", "_", station.name)
        response.headers["Content-Disposition"] = f'attachment; filename="edgeaq-{file_name}.csv"'
        return response

    @routes.get("/metrics")
    def prometheus() -> Response:
        with open_overview(parts) as overview:
            return Response(metrics.exposition(overview), content_type=metrics.CONTENT_TYPE)

    return routes


def _chosen(overview: Overview) -> list[StationView]:
    return [named_station(overview)] if "station" in request.args else list(overview.stations.values())


def _station(station: StationView) -> dict[str, object]:
    reading = station.reading if station.is_fresh else None
    category = station.overview.scale.categories[station.level - 1] if station.level else None
    return {
        "station": station.name,
        "display_name": station.title,
        "state": station.state,
        "time": station.last_seen and station.last_seen.isoformat(),
        **{key: getattr(reading, key, None) for key in ("pm25", "pm25_low", "pm25_high", "pm25_raw")},
        **{key: getattr(station.conditions, key, None) for key in ("pm10_raw", "temperature", "humidity")},
        "scale": station.overview.scale.name,
        "level": station.level,
        "category": category and category.name,
        "category_english": category and category.english,
        "colour": category and category.colour,
        "trend": _rounded(station.trend),
        "uptime": _rounded(station.uptime),
        "model": station.model,
        "faults": station.faults,
        "alerts": station.alerts,
        "indoor": station.settings.indoor,
        "latitude": station.settings.latitude,
        "longitude": station.settings.longitude,
        "index": Raw(station.latest.payloads["index"]) if station.index else None,
    }


def _forecasts(station: StationView) -> dict[str, object]:
    payloads = station.latest.payloads
    return {
        "station": station.name,
        "forecast": Raw(payloads["forecast"]) if station.days_ahead else None,
        "hourly": Raw(payloads["hourly"]) if station.hours_ahead else None,
    }


def _status(overview: Overview) -> dict[str, object]:
    return {
        "version": __version__,
        "broker": "online" if overview.is_broker_up else "offline",
        "daemon": "online" if overview.is_daemon_up else "offline" if overview.is_broker_up else "unknown",
        "faults": overview.faults,
        "held_readings": overview.held,
    }


def _history(station: StationView) -> Iterator[tuple[Any, ...]]:
    """Yield the rows that the request asks for, with the values of HISTORY_COLUMNS."""
    overview, zone = station.overview, station.zone
    first, last, step = moment("from", zone), moment("to", zone), choice("step", ("hour", "day"))
    end = last.timestamp() if last else overview.now
    start = first.timestamp() if first else local_time(local_date(end - DEFAULT_DAYS * DAY, zone), zone)
    if not 0 <= end - start <= MAX_DAYS * DAY:
        abort(400, f"from must lie before to, and by at most {MAX_DAYS} days.")
    if overview.past.faults:
        abort(503, overview.past.faults[0]["reason"])
    rows = overview.past.hours(station.name, start, end)
    for row in rows if step == "hour" else daily_means(rows, zone, overview.scale.hours_needed):
        yield iso(row.start, zone), *map(_rounded, row[1:-2]), row.model, row.flags or ""


def _history_entry(row: tuple[Any, ...]) -> dict[str, object]:
    return dict(zip(HISTORY_COLUMNS, row, strict=True), flags=row[-1].split())


def _json_list(entries: Iterable[object]) -> Iterator[str]:
    yield "["
    for number, entry in enumerate(entries):
        yield ("," if number else "") + encode(entry).decode()
    yield "]"


def _history_csv(station: StationView) -> Iterator[str]:
    name = as_text(station.name)
    line = csv.writer(SimpleNamespace(write=str), lineterminator="\n").writerow  # which returns the text
    if not name.isascii():
        yield "\ufeff"  # or Excel would not read it as UTF-8
    yield line(["time", "station", *HISTORY_COLUMNS[1:]])
    for time, *means, model, flags in _history(station):
        yield line([time, name, *means, model and as_text(model), flags])


def _spooled(pieces: Iterator[str], mimetype: str) -> Response:
    """Return a reply that waits in a temporary file if it is long, so that the store is soon let go."""
    file = SpooledTemporaryFile(BUFFERED_BYTES)  # noqa: SIM115  (the server closes it)
    for piece in pieces:
        file.write(piece.encode())
    file.seek(0)
    return Response(wrap_file(request.environ, file), mimetype=mimetype, direct_passthrough=True)


def _rounded(value: float | None) -> float | None:
    return value and round(value * 1000) / 1000  # far quicker than round(value, 3)
