"""Compute an air quality index from a day's concentrations, in µg/m³ (CO in mg/m³).

Each is the figure by which the scale grades a day: the mean for PM, and the highest 8-hour mean for
ozone, for instance. The result names the windows. Give another window after a colon, and another
unit after the number:

  edgeaq aqi --scale cn-2026 pm25=60.6 pm10=110
  edgeaq aqi --scale us-2024 pm25:nowcast=28.4 o3:1h=0.162ppm no2=54ppb
"""

import argparse
import json
import logging
import re

from edgeaq.errors import UserError
from edgeaq.quantities import POLLUTANTS, QUANTITIES
from edgeaq.scales import SCALES, Means, Scale
from edgeaq.scales.grade import grade
from edgeaq.units import conversion

log = logging.getLogger(__name__)

_TERM = re.compile(r"([\w.]+)(?::(\w+))?=((?:\d+(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?) ?([^\W\d].*)?", re.I)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scale", required=True, choices=SCALES)
    parser.add_argument(
        "terms", nargs="+", metavar="POLLUTANT[:WINDOW]=VALUE[UNIT]", help=", ".join(POLLUTANTS)
    )


def run(args: argparse.Namespace) -> None:
    scale = SCALES[args.scale]
    means: Means = {}
    for term in args.terms:
        _add(term, scale, means)
    index = scale.index(means)
    if index is None:
        raise UserError(
            f"{scale.name} has no index for {' '.join(args.terms)}: give another pollutant or window"
        )
    shown = {name: {window: round(value, 6) for window, value in means[name].items()} for name in means}
    print(
        json.dumps({"scale": scale.name, **grade(scale, index), "means": shown}, ensure_ascii=False, indent=2)
    )


def _add(term: str, scale: Scale, means: Means) -> None:
    parts = _TERM.fullmatch(term)
    if not parts:
        raise UserError(f"cannot read {term!r}: write a pollutant and a number from 0 up, such as pm25=60.6")
    name = parts[1].lower().replace(".", "")
    if name not in scale.daily_windows:
        if name not in POLLUTANTS:
            raise UserError(f"unknown pollutant {parts[1]!r}: use one of {', '.join(scale.daily_windows)}")
        log.info("%s is left out: %s does not grade it", name, scale.name)
        return
    windows = dict.fromkeys(scale.daily_windows[name] + scale.current_windows[name])
    window = parts[2] or scale.daily_windows[name][0]
    if window not in windows:
        raise UserError(f"{scale.name} grades {name} over {' or '.join(windows)}, not {window}")
    if window in means.setdefault(name, {}):
        raise UserError(f"{name} is given twice")
    means[name][window] = _concentration(name, float(parts[3]), parts[4])


def _concentration(name: str, value: float, unit: str | None) -> float:
    quantity = QUANTITIES.get(
        name, QUANTITIES["pm10"]
    )  # India's NH3 is no quantity of ours, but is in µg/m³ too
    if unit:
        value = conversion(name if name in QUANTITIES else "pm10", unit)(value)
    if value > quantity.high:
        raise UserError(
            f"{name} of {value:g} {quantity.unit} is beyond the limit of {quantity.high:g}: if it is in"
            " another unit, add that, as in co=800ug/m3"
        )
    return value
