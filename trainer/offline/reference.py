"""A reference monitor's hourly means, from its own table or from the sensors' tables."""

from collections.abc import Sequence
from zoneinfo import ZoneInfo

import pandas as pd

from edgeaq.errors import UserError
from edgeaq.quantities import QUANTITIES
from trainer.offline.blocks import hour_starts, seconds_of
from trainer.tables import Table


def reference_columns(reference: Table | None, units: Sequence[Table], target: str) -> list[pd.Series]:
    joined = f"reference_{target}"
    if reference is None:
        return [unit.frame[joined] for unit in units if joined in unit.frame]
    return [reference.frame[name] for name in (joined, target) if name in reference.frame][:1]


def reference_hours(
    reference: Table | None, units: Sequence[Table], target: str, zone: ZoneInfo
) -> pd.Series:
    """The valid means, by the start of their local hour in seconds."""
    columns = reference_columns(reference, units, target)
    if reference and reference.daily:
        raise UserError("the reference must be hourly or finer, and this one has a row a day")
    if reference and not columns:
        raise UserError(f"the reference has no {target}: name it with --reference-column {target}=...")
    if not columns:
        raise UserError(f"no reference: give the monitor's file with --reference, or add reference_{target}")
    values = pd.concat(columns)
    values = values[QUANTITIES[target].admits(values)]
    return values.groupby(hour_starts(seconds_of(values.index), zone)).mean()
