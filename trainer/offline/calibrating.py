"""Applies a calibration to a table through the daemon's own core."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from math import inf, nan

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Calibration, Estimate
from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import UserError
from edgeaq.quantities import decimals
from edgeaq.stations.stream import Stream
from edgeaq.times import HOUR, parse_zone
from trainer.offline.feeds import Feed, MonitorFeed, ReferenceFeed
from trainer.offline.reference import reference_hours
from trainer.offline.streaming import answers
from trainer.tables import Table
from trainer.tables.table import DECIMALS

NO_ESTIMATE = Estimate(nan, nan, nan, ())


def calibrate_table(
    calibration: Calibration,
    table: Table,
    reference: Table | None = None,
    delay: float = HOUR,
    monitors: Sequence[Monitor] = (),
) -> pd.DataFrame:
    """Return a row for each of the table's: the raw value, the estimate with its interval, and the flags.

    The station follows a `reference` beside it, or else learns from `monitors` nearby. It hears of each of
    their hours `delay` seconds after its end.
    """
    target, zone = calibration.target, parse_zone(table.zone or "UTC")
    _check(calibration, table)
    feed: Feed | None = None
    if reference:
        feed = ReferenceFeed(reference_hours(reference, [], target, zone), delay)
    elif monitors:
        feed = MonitorFeed(monitors, calibration, delay)
    stream = Stream(zone, [calibration], {target: feed.learner} if feed else None)

    figures, flags, due = array("d"), array("I"), -inf if feed else inf
    flag_codes = defaultdict[tuple[str, ...], int](count().__next__)
    for answer in answers(stream, table.frame, table.basis):
        if answer.time >= due and feed:
            due = feed.advance(answer.time)
        stream.finish(answer)
        value, low, high, _ = answer.estimates.get(target, NO_ESTIMATE)
        raw = answer.reading.values.get(target, nan)
        figures.fromlist([raw, value, nan, nan] if low is None or high is None else [raw, value, low, high])
        flags.append(flag_codes[tuple(answer.reading.flags)])
    if feed:
        feed.report()

    rows = np.frombuffer(figures).reshape(-1, 4)
    rows[:, 0], rows[:, 1:] = rows[:, 0].round(DECIMALS), rows[:, 1:].round(decimals(target))
    columns = [f"{target}_raw", target, f"{target}_low", f"{target}_high"]
    frame = pd.DataFrame(rows, table.frame.index, columns, copy=False)
    frame["flags"] = pd.Categorical.from_codes(np.asarray(flags), [";".join(each) for each in flag_codes])
    return frame


def _check(calibration: Calibration, table: Table) -> None:
    target, wanted = calibration.target, calibration.basis
    if target not in table.frame:
        raise UserError(f"the model calibrates {target}, which the file lacks: try --column {target}=...")
    if calibration.name == "epa" and table.basis is None:
        raise UserError(
            "the EPA formula depends on the PM basis, which the file does not state: add --basis cf1 or "
            "--basis atmospheric. It is for Plantower sensors, and can be worse than no calibration on others"
        )
    if wanted and table.basis and table.basis != wanted and f"pm25_{wanted}" not in table.frame:
        raise UserError(
            f"the model was trained on {wanted} PM2.5 and the file holds {table.basis}: they differ by up to "
            f"half, so give it {wanted} values, or train on {table.basis} ones"
        )
