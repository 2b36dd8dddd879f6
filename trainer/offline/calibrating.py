"""Applies a calibration to a table through the daemon's own core."""

import logging
from array import array
from collections import deque
from math import nan
from sys import intern

import numpy as np
import pandas as pd

from edgeaq.calibration.following import Follower
from edgeaq.calibration.methods import Calibration, Estimate
from edgeaq.errors import UserError
from edgeaq.quantities import decimals
from edgeaq.stations.stream import Stream
from edgeaq.times import HOUR, parse_zone
from trainer.offline.reference import reference_hours
from trainer.offline.streaming import answers
from trainer.tables import Table
from trainer.tables.table import DECIMALS

log = logging.getLogger(__name__)

NO_ESTIMATE = Estimate(nan, nan, nan, ())


def calibrate_table(
    calibration: Calibration, table: Table, reference: Table | None = None, delay: float = HOUR
) -> pd.DataFrame:
    """A row for each of the table's: the raw value, the estimate with its interval, and the flags.

    With a `reference`, the station follows it, and learns each of its hours `delay` seconds after its end.
    """
    target, zone = calibration.target, parse_zone(table.zone or "UTC")
    _check(calibration, table)
    follower = Follower()
    stream = Stream(zone, [calibration], {target: follower} if reference else None)
    waiting = deque(reference_hours(reference, [], target, zone).items() if reference else ())
    figures, flags = array("d"), []
    for answer in answers(stream, table.frame, table.basis):
        # An hour that is stamped too early cannot have been published before it really ended.
        while waiting and waiting[0][0] + max(follower.state.shift, 0) + HOUR + delay <= answer.time:
            follower.add_reference(*waiting.popleft())
        stream.finish(answer)
        value, low, high, _ = answer.estimates.get(target, NO_ESTIMATE)
        raw = answer.reading.values.get(target, nan)
        figures.extend((raw, value, nan, nan) if low is None or high is None else (raw, value, low, high))
        flags.append(intern(";".join(answer.reading.flags)))
    if shift := follower.state.shift:
        log.info("the reference's clock is off: %+d h was added to its times", shift // HOUR)
    columns = [f"{target}_raw", target, f"{target}_low", f"{target}_high"]
    frame = pd.DataFrame(np.array(figures).reshape(-1, 4), table.frame.index, columns)
    places = {columns[0]: DECIMALS} | dict.fromkeys(columns[1:], decimals(target))
    return frame.round(places).assign(flags=flags)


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
