"""The official air quality indices: their tables, rounding and averaging rules."""

from edgeaq.scales.china import China2012, China2026
from edgeaq.scales.europe import Europe2024
from edgeaq.scales.india import India2014
from edgeaq.scales.scale import Category, Index, Means, Scale
from edgeaq.scales.united_states import UnitedStates2024

__all__ = ["SCALES", "Category", "Index", "Means", "Scale"]

SCALES: dict[str, Scale] = {
    scale.name: scale for scale in (China2026(), China2012(), UnitedStates2024(), Europe2024(), India2014())
}
