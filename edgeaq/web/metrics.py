"""The Prometheus text of /metrics. An expired value is left out, so that its series goes stale at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from edgeaq import __version__
from edgeaq.web.overview import Overview, StationView

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
PM = "micrograms_per_cubic_meter"

Sample = tuple[Mapping[str, str], float | None]


def _of_reading(key: str) -> Callable[[StationView], float | None]:
    return lambda station: getattr(station.reading, key) if station.is_fresh else None


def _of_conditions(key: str) -> Callable[[StationView], float | None]:
    return lambda station: getattr(station.conditions, key, None)


def _humidity(station: StationView) -> float | None:
    percent = station.conditions.humidity if station.conditions else None
    return percent and round(percent / 100, 4)


STATION_GAUGES: dict[str, tuple[str, Callable[[StationView], float | None]]] = {
    f"pm25_{PM}": ("PM2.5 of the latest reading, as published.", _of_reading("pm25")),
    f"pm25_low_{PM}": ("The lower bound of its 90% interval.", _of_reading("pm25_low")),
    f"pm25_high_{PM}": ("The upper bound of its 90% interval.", _of_reading("pm25_high")),
    f"pm25_raw_{PM}": ("PM2.5 as the sensor gave it.", _of_reading("pm25_raw")),
    f"pm10_raw_{PM}": ("PM10 as the sensor gave it.", _of_conditions("pm10_raw")),
    "temperature_celsius": ("The temperature.", _of_conditions("temperature")),
    "humidity_ratio": ("The relative humidity.", _humidity),
    "level": ("The level of the last minutes, from 1 to 6.", lambda station: station.level),
    "index": ("The scale's current index.", lambda each: each.index.current.index if each.index else None),
    "station_up": ("Whether the station's latest reading is fresh.", lambda station: station.is_fresh),
    "last_reading_timestamp_seconds": (
        "The time of the latest reading.",
        lambda station: station.last_seen.timestamp() if station.last_seen else None,
    ),
}


def exposition(overview: Overview) -> str:
    return "".join(_station_lines(overview.served)) + "".join(_installation_lines(overview))


def _station_lines(stations: list[StationView]) -> Iterator[str]:
    for name, (meaning, value) in STATION_GAUGES.items():
        yield _family(name, meaning, (({"station": each.name}, value(each)) for each in stations))
    yield _family(
        "station_info",
        "The station's display name and its calibration.",
        (
            ({"station": each.name, "display_name": each.title, "model": each.model or ""}, 1)
            for each in stations
        ),
    )
    yield _family(
        "station_fault",
        "A fault that the station has.",
        (({"station": each.name, "flag": fault["flag"]}, 1) for each in stations for fault in each.faults),
    )
    yield _family(
        "alert",
        "An active alert on the air, a forecast or a fault.",
        (({"station": each.name, "kind": alert.kind}, 1) for each in stations for alert in each.alerts),
    )
    days = [
        ({"station": each.name, "days_ahead": str((day.date - each.today).days)}, day)
        for each in stations
        for day in each.days_ahead
    ]
    yield _family("forecast_level", "A day's forecast level.", ((labels, day.level) for labels, day in days))
    yield _family(
        f"forecast_pm25_{PM}", "A day's forecast PM2.5.", ((labels, day.pm25) for labels, day in days)
    )


def _installation_lines(overview: Overview) -> Iterator[str]:
    daemon = overview.daemon if overview.is_daemon_up else None
    yield _family("build_info", "The version of edgeaq.", [({"version": __version__}, 1)])
    yield _family("broker_up", "Whether the web process reaches the broker.", [({}, overview.is_broker_up)])
    yield _family("daemon_up", "Whether the daemon is known to be online.", [({}, overview.is_daemon_up)])
    yield _family(
        "fault",
        "A fault of the daemon or of the web process.",
        (({"flag": fault["flag"]}, 1) for fault in overview.faults),
    )
    yield _family("held_readings", "Readings of HTTP devices that wait on disk.", [({}, overview.held)])
    yield _family(
        "daemon_outbox_messages",
        "Messages that the daemon holds on disk.",
        [({}, daemon.outbox if daemon else None)],
    )
    yield _family(
        "daemon_messages_total",
        "Readings, and messages that were refused, ignored or lost, since the daemon started.",
        (({"kind": kind}, count) for kind, count in (daemon.counts.items() if daemon else ())),
    )


def _family(name: str, meaning: str, samples: Iterable[Sample]) -> str:
    """Return a metric's lines. A set of labels may stand only once, so a repeat replaces the first."""
    values = {_labels(labels): float(value) for labels, value in samples if value is not None}
    kind = "counter" if name.endswith("_total") else "gauge"
    head = f"# HELP edgeaq_{name} {meaning}\n# TYPE edgeaq_{name} {kind}\n"
    return head + "".join(f"edgeaq_{name}{labels} {value:.15g}\n" for labels, value in values.items())


def _labels(labels: Mapping[str, str]) -> str:
    pairs = ",".join(f'{name}="{_escape(value)}"' for name, value in labels.items())
    return pairs and f"{{{pairs}}}"


def _escape(value: str) -> str:
    return value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
