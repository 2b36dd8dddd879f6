"""The geometry of the line charts. Positions are percentages from the top left, so a chart fits any width."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise
from math import ceil, floor, log10
from typing import NamedTuple

from edgeaq.scales import Scale
from edgeaq.times import DAY, HOUR
from edgeaq.web.periods import ChartPeriod

MIN_TOP = 10.0  # µg/m³, so that the noise of clean air does not fill a chart
MAX_GRID_LINES = 5

Point = tuple[float, float]


class ChartSeries(NamedTuple):
    """Values by the start of their hour or day. A missing one is a gap."""

    label: str
    style: str  # a class of the style sheet
    values: Mapping[int, float]
    bounds: Mapping[int, tuple[float, float]] = {}


class Curve(NamedTuple):
    label: str
    style: str
    line: str  # SVG path data, as are the next two
    dots: str  # for the values between two gaps
    band: str


class LevelBand(NamedTuple):
    level: int
    top: float
    height: float


class LineChart(NamedTuple):
    curves: list[Curve]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    levels: list[LevelBand]
    readout: str  # JSON: the label of each step, and each series' values as text
    latest: Point | None


def line_chart(
    series: Sequence[ChartSeries], period: ChartPeriod, scale: Scale, latest: Point | None = None
) -> LineChart | None:
    """Return a chart that starts at zero, or None if it would be empty. `latest` is a time and a value."""
    steps = period.steps()
    series = [each for each in series if each.values]
    latest = latest if latest and period.start <= latest[0] <= period.end else None
    if not series and not latest:
        return None
    highest = max(
        [MIN_TOP, latest[1] if latest else 0]
        + [max(each.values.values()) for each in series]
        + [high for each in series for _, high in each.bounds.values()]
    )
    grid = round_step(highest / MAX_GRID_LINES)
    top = ceil(highest / grid) * grid

    def x(time: float) -> float:
        return round(100 * (time - period.start) / (period.end - period.start), 2)

    def y(value: float) -> float:
        return round(100 - 100 * min(max(value, 0), top) / top, 1)

    middles = {start: x(start + (DAY if period.is_daily else HOUR) / 2) for start in steps}
    curves = []
    for each in series:
        runs = [[(middles[at], y(each.values[at])) for at in run] for run in _runs(steps, each.values)]
        outlines = (
            [(middles[at], y(each.bounds[at][1])) for at in run]
            + [(middles[at], y(each.bounds[at][0])) for at in reversed(run)]
            for run in _runs(steps, each.bounds)
        )
        dots = "".join(_path(run) + "h0" for run in runs if len(run) == 1)
        band = "".join(_path(outline) + "z" for outline in outlines)
        curves.append(Curve(each.label, each.style, "".join(map(_path, runs)), dots, band))
    edges = pairwise(map(y, (0, *scale.pm25_edges, top)))
    return LineChart(
        curves,
        x_ticks=[(x(time), label) for time, label in period.ticks() if 2 < x(time) < 98],
        y_ticks=[(y(line * grid), f"{line * grid:g}") for line in range(round(top / grid) + 1)],
        levels=[
            LevelBand(n, high, round(low - high, 1)) for n, (low, high) in enumerate(edges, 1) if low > high
        ],
        readout=_readout(series, steps, period),
        latest=latest and (x(latest[0]), y(latest[1])),
    )


def sparkline(hours: Mapping[int, float], start: float, end: float) -> str:
    """Return SVG path data for hourly values, from zero to the highest of them."""
    if not hours:
        return ""
    top = max(MIN_TOP, *hours.values())
    runs = _runs(range(min(hours), max(hours) + 1, HOUR), hours)
    return "".join(
        _path([(round(100 * (at - start) / (end - start)), round(100 - 100 * hours[at] / top)) for at in run])
        + "h0"
        for run in runs
    )


def round_step(least: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** floor(log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def amount(value: float | None) -> str:
    """Return a concentration as people read it: with one decimal under 10, and whole above."""
    return "–" if value is None else f"{value:.1f}" if abs(value) < 9.95 else f"{value:.0f}"


def _runs(steps: Sequence[int], values: Mapping[int, object]) -> Iterator[list[int]]:
    """Yield each stretch of consecutive steps that have a value."""
    return (list(run) for has_value, run in groupby(steps, values.__contains__) if has_value)


def _path(points: Sequence[Point]) -> str:
    return "M" + " ".join(f"{x:g},{y:g}" for x, y in points)


def _readout(series: Sequence[ChartSeries], steps: Sequence[int], period: ChartPeriod) -> str:
    def text(each: ChartSeries, at: int) -> str:
        bounds = each.bounds.get(at)
        return amount(each.values.get(at)) + (f" ({amount(bounds[0])}–{amount(bounds[1])})" if bounds else "")

    columns = [[each.label, [text(each, at) for at in steps]] for each in series]
    return json.dumps(
        [list(map(period.step_label, steps)), columns], separators=(",", ":"), ensure_ascii=False
    )
