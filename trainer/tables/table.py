"""What the reader hands to the trainer, and the account that it keeps on the way."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from edgeaq.quantities import POLLUTANTS, QUANTITIES, Basis

REFERENCE = "reference_"
COLUMNS = (*QUANTITIES, *(REFERENCE + name for name in QUANTITIES))
CALIBRATED = "calibrated_"
CALIBRATED_COLUMNS = tuple(CALIBRATED + name for name in POLLUTANTS)
TIDY_COLUMNS = (*COLUMNS, *CALIBRATED_COLUMNS)
DECIMALS = 4  # of a converted or averaged value: finer than any instrument


@dataclass(frozen=True)
class Table:
    """One station's measurements, under the names and in the units of `edgeaq.quantities`."""

    frame: pd.DataFrame  # floats, on a sorted UTC index "time"; an average is labelled by its start
    basis: Basis | None = None  # of pm25, where the file tells
    zone: str | None = None  # given, or implied by the stamps
    daily: bool = False  # a row per day, indexed by its local midnight
    notes: list[str] = field(default_factory=list)  # how it was read
    dropped: dict[str, int] = field(default_factory=dict)  # counts by reason
    calibrated: pd.DataFrame | None = None  # an export's calibrated_* columns, without that prefix


@dataclass
class Account:
    """How files were read, and what was dropped from them."""

    notes: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    caveat: str = ""  # a guess that may be the cause of any refusal

    def note(self, text: str) -> None:
        self.notes.append(text)

    def drop(self, reason: str, count: int | np.integer) -> None:
        if count:
            self.dropped[reason] += int(count)


def usual_step(times: pd.DatetimeIndex) -> pd.Timedelta:
    """Return the median time between one stamp and the next; zero with fewer than two."""
    gaps = np.diff(np.sort(times.as_unit("us").asi8))
    gaps = gaps[gaps > 0]
    return pd.Timedelta(np.quantile(gaps, 0.5, method="lower") if len(gaps) else 0, unit="us")
