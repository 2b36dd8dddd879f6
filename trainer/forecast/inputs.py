"""Which features each of the default method's experts reads."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from edgeaq.forecast.features import FEATURES, Feature
from edgeaq.forecast.model import columns_of
from edgeaq.forecast.outlook import LEADS
from edgeaq.quantities import POLLUTANTS, WEATHER

LEAST_COVERAGE = 0.6  # of the days: a quantity that would cost more of them is left out
# What stations commonly have. Each is a fallback for one that lacks, or has lost, the rest.
COMMON_SENSORS = ({"temperature", "humidity", "pressure"}, {"temperature", "humidity"}, set[str]())


class Sources(NamedTuple):
    measured: list[str]  # weather at the station
    outlook: list[str]

    def fallbacks(self) -> list["Sources"]:
        """Return these sources and ever poorer ones: first with the outlook, then the same without."""
        fewer = (tuple(name for name in self.measured if name in kept) for kept in (WEATHER, *COMMON_SENSORS))
        measured = list(dict.fromkeys(fewer))
        outlooks = [self.outlook, []] if self.outlook else [[]]
        return [Sources(list(names), outlook) for outlook in outlooks for names in measured]


def available(rows: np.ndarray) -> Sources:
    """Return the weather that enough of these rows have, all at once."""
    sources, usable = Sources([], []), np.ones(len(rows), bool)
    for chosen, leads in (sources.measured, {0}), (sources.outlook, set(LEADS)):
        for name in WEATHER:
            own = (each for each in FEATURES if each.series == name and each.lead in leads)
            values = rows[:, columns_of(each.name for each in own if not (each.lead and each.spans))]
            has = usable & ~np.isnan(values).any(axis=1)
            if has.mean() >= LEAST_COVERAGE and values[has].std(axis=0).max() > 1e-6:  # or the sensor is dead
                chosen.append(name)
                usable = has
    return sources


def feature_names(sources: Sources, lead: int, pollutants: Collection[str], daily: bool) -> list[str]:
    """Return the features that the expert for these sources and this lead reads."""

    def is_read(feature: Feature) -> bool:
        if daily and any(hours % 24 for span in feature.spans for hours in span):
            return False
        if feature.series in POLLUTANTS:
            return feature.series in pollutants
        measured = feature.quantities <= set(sources.measured)
        if not feature.lead:
            return measured
        return feature.quantities <= set(sources.outlook) and _bears_on(feature, lead, measured)

    return [feature.name for feature in FEATURES if is_read(feature)]


def _bears_on(feature: Feature, lead: int, measured: bool) -> bool:
    """Tell whether an outlook's feature is read: each day up to the target, and the changes around that."""
    if feature.spans and not measured:
        return False
    if feature.less == "month":
        return feature.lead <= lead
    if feature.less == "nothing":  # pressure says nothing without the place's usual one
        return feature.lead <= lead and not measured and feature.series != "pressure"
    return feature.lead in (lead, lead + 1)
