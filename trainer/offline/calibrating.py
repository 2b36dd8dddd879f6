"""Applies a calibration to a table through the daemon's own core."""

from collections.abc import Callable, Iterator, Sequence
from math import nan

import numpy as np
import pandas as pd

from edgeaq.calibration.methods import Calibration, Estimate
from edgeaq.calibration.monitors import Monitor
from edgeaq.errors import UserError
from edgeaq.quantities import decimals
from edgeaq.stations.stream import Stream, flags_for
from edgeaq.times import HOUR, parse_zone
from trainer.offline.blocks import Block, Estimates, blocks
from trainer.offline.feeds import Feed, MonitorFeed, ReferenceFeed
from trainer.offline.reference import reference_hours
from trainer.offline.screening import flag_text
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
    return pd.concat(calibrated_parts(calibration, table, reference, delay, monitors))


def calibrated_parts(
    calibration: Calibration, table: Table, reference: Table | None, delay: float, monitors: Sequence[Monitor]
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `calibrate_table` a block at a time, so that they need not all be in memory."""
    target, zone = calibration.target, parse_zone(table.zone or "UTC")
    _check(calibration, table)
    feed: Feed | None = None
    if reference:
        feed = ReferenceFeed(reference_hours(reference, [], target, zone), delay)
    elif monitors:
        feed = MonitorFeed(monitors, calibration, delay)
    stream = Stream(zone, [calibration], {target: feed.learner} if feed else None)

    columns = [f"{target}_raw", target, f"{target}_low", f"{target}_high"]
    for block in blocks(stream, table.frame, table.basis):
        estimates = _corrected(block, target, stream, feed) if feed else _uncorrected(block, target)
        if target == "pm25":  # at full scale, the air may be worse by any amount
            is_saturated = _of_each(estimates.flags, lambda flags: "saturated" in flags).astype(bool)
            estimates.figures[is_saturated, 2] = nan
        figures = np.c_[block.rows.given[target].round(DECIMALS), estimates.figures.round(decimals(target))]
        flags = _of_each(estimates.flags, ";".join)
        yield pd.DataFrame(figures, table.frame.index[block.place], columns).assign(flags=flags)
    if feed:
        feed.report()


def _of_each(flags: np.ndarray, function: Callable[[list[str]], object]) -> np.ndarray:
    """Return a function of each row's flags. Few rows differ, so it is called once for each different one."""
    rows, texts = pd.factorize(flags)
    return np.array([function(text.split()) for text in texts], object)[rows]


def _uncorrected(block: Block, target: str) -> Estimates:
    """Return the model's own estimates, each with all the flags of its row."""
    figures, flags = block.estimates[target]
    named = _of_each(flags, lambda own: flag_text(flags_for(target, own)))
    return Estimates(figures, block.rows.flags + named)


def _corrected(block: Block, target: str, stream: Stream, feed: Feed) -> Estimates:
    """Return the estimates as the station corrects them, by what the feed has told it before each row."""
    figures, flags = [], []
    for answer in block.answers():
        if answer.time >= feed.due:
            feed.advance(answer.time)
        stream.finish(answer)
        figures.append(answer.estimates.get(target, NO_ESTIMATE)[:3])
        flags.append(" ".join(answer.reading.flags))
    return Estimates(np.array(figures, float), np.array(flags, object))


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
