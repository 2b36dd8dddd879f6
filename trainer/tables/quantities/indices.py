"""Refuses the indices and particle counts that some files put under the header of a concentration."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from edgeaq.errors import UserError
from trainer.tables.files.layouts import SheetSeries
from trainer.tables.files.sheet import Sheet
from trainer.tables.options import TableOptions
from trainer.tables.profiles import FileProfile
from trainer.tables.table import usual_step
from trainer.tables.vocabulary import is_index, unit_in

NEEDS_MASS = "edgeaq needs concentrations: export PM2.5 in µg/m³"


def refuse_source(profile: FileProfile, options: TableOptions) -> None:
    if profile.not_mass and "pm25" not in options.unit:
        sign = f"it is laid out like a file from {profile.name}, which holds {profile.not_mass}"
        raise (
            _refusal(sign, options)
            if profile.not_mass == "indices"
            else UserError(f"{sign}, and {NEEDS_MASS}")
        )


def refuse_indices(
    sheet: Sheet, pm25: SheetSeries, frames: list[pd.DataFrame], options: TableOptions
) -> None:
    """Refuse PM2.5 in whole numbers if a further sign shows that they are an index."""
    values = {name: frame[name] for frame in frames for name in ("pm25", "pm10") if name in frame}
    if "pm25" in options.unit or "pm25" not in values or (values["pm25"][:1000].dropna() % 1).any():
        return
    if "pm10" in values and usual_step(values["pm25"].index[:1000]) >= pd.Timedelta("1h"):
        fine, coarse = (series.groupby(level=0).mean() for series in values.values())
        both = pd.DataFrame({"fine": fine, "coarse": coarse[coarse > 0]}).dropna()
        if len(both) and (both % 1 == 0).all(axis=None) and (both["fine"] > both["coarse"]).mean() > 0.7:
            raise _refusal("PM2.5 is mostly above PM10, of which it is a part, so these are indices", options)
    if unit_in(" ".join([pm25.header, *sheet.remarks]), "pm25") or pm25.rows is not None:
        return
    for line in filter(is_index, sheet.remarks):
        raise _refusal(f"it says {line[:80]!r} and names no unit, so these may be indices", options)
    cells = sheet.columns[pm25.column]
    telling = pc.invert(pc.is_in(cells, pa.array(["", "0"])))
    for header, other in zip(sheet.headers, sheet.columns, strict=True):
        if is_index(header) and (pc.mean(pc.equal(cells, other).filter(telling)).as_py() or 0) > 0.5:
            raise _refusal(f"{pm25.header!r} mostly equals {header!r}, so these are indices", options)


def _refusal(sign: str, options: TableOptions) -> UserError:
    remedy = options.flag("unit", "pm25=ug/m3")
    return UserError(f"{sign}, and {NEEDS_MASS}. Only if you know that they are in µg/m³, add {remedy}")
