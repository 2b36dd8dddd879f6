"""How often a station's raw readings would raise an alert, beside a plain threshold on each reading.

Usage: python benchmarks/alerts.py FILE --timezone ZONE --scale SCALE
"""

import argparse
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

from edgeaq.scales import SCALES
from edgeaq.stations.alerts import ALERT_LEVEL
from edgeaq.stations.watch import Conditions, Watch
from edgeaq.times import DAY, MINUTE
from trainer.tables import TableOptions, add_table_options, read_table

PATIENCE = 15 * MINUTE


def events_of(readings, scale):
    """Yield the watch's events, with a review every minute as in the daemon."""
    watch, tick = Watch(scale, ZoneInfo("UTC")), readings[0][0] + MINUTE
    for time, pm25 in readings:
        while tick < time:
            yield from watch.review(tick, PATIENCE, ())
            tick += MINUTE
        if watch.hear(time, time, pm25, pm25, {}):
            yield from watch.review(time, PATIENCE, ())


def changes(levels):
    return sum(old != new for old, new in pairwise(levels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--scale", choices=SCALES, required=True)
    add_table_options(parser)
    args = parser.parse_args()
    scale, column = SCALES[args.scale], read_table([args.file], TableOptions.from_args(args)).frame.pm25
    readings = [(time.timestamp(), pm25) for time, pm25 in column.dropna().items()]
    plain = [scale.pm25_level(pm25) for _, pm25 in readings]
    levels, starts = [], set()
    for event in events_of(readings, scale):
        if isinstance(event, Conditions):
            levels.append(event.level)
        else:
            starts.update(alert.since for alert in event.alerts)
    crossings = sum(old < ALERT_LEVEL <= new for old, new in pairwise(plain))
    print(f"{len(readings)} readings in {(readings[-1][0] - readings[0][0]) / DAY:.0f} days")
    print(f"alerts: {len(starts)}, against {crossings} by a plain threshold")
    print(f"changes of level: {changes(filter(None, levels))}, against {changes(plain)}")
    print(f"`now` messages: {len(levels)}")


if __name__ == "__main__":
    main()
