"""Stores of composed hours."""

from contextlib import closing

from edgeaq.readings.means import Hour
from edgeaq.storage.hours import SAVE_REFERENCE, hour_row, means_text
from edgeaq.storage.schema import insert
from edgeaq.storage.store import Store
from edgeaq.times import HOUR

MIDNIGHT = 1_772_294_400  # 2026-03-01 in Shanghai


def steady(count, raw, calibrated=None, start=MIDNIGHT, flags=()):
    """Return complete hours of one value, which are uncalibrated unless a calibrated value is given."""
    raw_means, published = {"pm25": float(raw), "humidity": 50.0}, {"pm25": float(calibrated or raw)}
    model = (calibrated - 5.0, calibrated + 5.0, "epa") if calibrated else ()
    starts = range(start, start + count * HOUR, HOUR)
    return [Hour(each, raw_means, 1.0, 60, published, *model, flags=flags) for each in starts]


def fill_store(config, hours, sources=None, references=None):
    """`hours`, the numbers of `sources`, and the PM2.5 of `references` by its start, are all by station."""
    keys = {name: config.source[(sources or {}).get(name, 0)].key for name in hours}
    beside = [(name, *hour) for name, own in (references or {}).items() for hour in own.items()]
    with closing(Store(config.state_dir)) as store:
        assert store.write(
            (insert("stations"), [(name, key, 1, "{}") for name, key in keys.items()]),
            (insert("hours"), (hour_row(name, hour) for name, own in hours.items() for hour in own)),
            (SAVE_REFERENCE, [(name, start, means_text({"pm25": pm25})) for name, start, pm25 in beside]),
        )
