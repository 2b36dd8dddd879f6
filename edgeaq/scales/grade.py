"""An index as it is published."""

from typing_extensions import TypedDict

from edgeaq.quantities import QUANTITIES
from edgeaq.scales.scale import Index, Scale


class Grade(TypedDict):
    """An index and its category. Without a value, all are null or empty."""

    index: int | None
    """The highest sub-index. On eu-2024 it is the level."""
    label: str | None
    """What to call it: "AQI" only where the scale allows, or else such as "PM2.5 sub-index"."""
    aqi: int | None
    """The index, if enough pollutants are known to call it the AQI."""
    level: int | None
    """From 1 to 6."""
    category: str | None
    category_english: str | None
    colour: str | None
    advice: str | None
    primary: list[str]
    """The pollutants that set the index. China names none up to 50."""
    sub_indices: dict[str, int]


def grade(scale: Scale, index: Index | None) -> Grade:
    category = index and scale.categories[index.level - 1]
    return {
        "index": index.value if index else None,
        "label": _label(index) if index else None,
        "aqi": index.value if index and index.is_aqi else None,
        "level": index.level if index else None,
        "category": category.name if category else None,
        "category_english": category.english if category else None,
        "colour": category.colour if category else None,
        "advice": category.advice if category else None,
        "primary": index.primary if index else [],
        "sub_indices": index.sub_indices if index else {},
    }


def _label(index: Index) -> str:
    if index.is_aqi:
        return "AQI"
    first, *others = index.sub_indices
    if others:
        return "highest sub-index"
    return f"{QUANTITIES[first].label if first in QUANTITIES else first.upper()} sub-index"
