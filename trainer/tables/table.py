"""What the reader hands to the trainer."""

from dataclasses import dataclass, field

import pandas as pd

from edgeaq.quantities import Basis


@dataclass(frozen=True)
class Table:
    """One station's measurements, under the names and in the units of `edgeaq.quantities`."""

    frame: pd.DataFrame  # floats, on a sorted UTC index "time"; an average is labelled by its start
    basis: Basis | None = None  # of pm25, where the file tells
    zone: str | None = None  # given, or implied by the stamps
    daily: bool = False  # a row per day, indexed by its local midnight
    notes: list[str] = field(default_factory=list)  # how it was read
    dropped: dict[str, int] = field(default_factory=dict)  # counts by reason
