"""Charts, as plain data that can draw itself. Series are given by name, in the order of the legend."""

from __future__ import annotations

import io
import warnings
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import cycle
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

INK, GREY, FAINT = "#1f2933", "#9aa5b1", "#e4e7eb"
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"]
USUAL_COLOURS = {
    "reference": INK,
    "calibrated": COLOURS[0],
    "raw": COLOURS[1],
    "this model": COLOURS[0],
    "persistence": GREY,
}
MOST_POINTS = 1500  # in a line: a page is no wider
STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "date.converter": "concise",
    "font.size": 9,
    "grid.color": FAINT,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",  # text stays text: small, sharp, and in any script that the browser has
    "svg.hashsalt": "edgeaq",  # for repeatable ids
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Chart(ABC):
    title: str
    _: KW_ONLY
    x_label: str = ""
    y_label: str = ""
    note: str = ""

    is_wide: ClassVar[bool] = False

    @abstractmethod
    def draw(self, axes: Axes) -> None: ...

    def figures(self) -> dict[str, object]:
        """Return what the JSON holds of it. Charts of single hours or days add nothing."""
        return {}

    def image(self, is_narrow: bool = False) -> str:
        """Return the chart as an SVG in a data URL. A narrow one keeps its text readable on a phone."""
        is_wide = self.is_wide and not is_narrow
        # Imported here, since matplotlib is slow to load and many users of a report never draw it.
        from matplotlib import style
        from matplotlib.figure import Figure

        with style.context(["default", STYLE]):
            figure = Figure(figsize=(9.4, 3.1) if is_wide else (4.2, 3.3), layout="constrained")
            axes = figure.add_subplot(xlabel=self.x_label, ylabel=self.y_label)
            self.draw(axes)
            if (count := len(axes.get_legend_handles_labels()[1])) > 1:
                figure.legend(
                    loc="outside upper left", ncols=min(count, 6 if is_wide else 2 if count == 4 else 3)
                )
            svg = io.BytesIO()
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw it
                figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None})
        return f"data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}"


@dataclass(frozen=True)
class TimeSeries(Chart):
    """Lines over sorted times, on the clock of their zone, broken at gaps and averaged if they are long."""

    times: pd.DatetimeIndex
    series: Mapping[str, ArrayLike]
    band: tuple[str, ArrayLike, ArrayLike] | None = None  # a name, and the last series' low and high

    is_wide = True

    def draw(self, axes: Axes) -> None:
        import pandas as pd

        if len(self.times) < 2:
            return
        step = self.times.unique().to_series().diff().median()
        merged = int((self.times[-1] - self.times[0]) / step / MOST_POINTS) + 1

        def means(values: ArrayLike) -> pd.Series:
            line = pd.Series(np.asarray(values, float), self.times.tz_localize(None))
            return line.resample(step * merged, origin="start").mean()

        for name, colour, values in _coloured(self.series):
            axes.plot(means(values), color=colour, label=name, linewidth=0.9)
        if self.band:
            name, low, high = self.band[0], means(self.band[1]), means(self.band[2])
            axes.fill_between(low.index, low, high, color=colour, alpha=0.18, lw=0, label=name)
        if merged > 1:
            axes.set_xlabel(f"means over {step * merged / pd.Timedelta(hours=1):g} hours")
        axes.margins(x=0)


@dataclass(frozen=True)
class Scatter(Chart):
    """Each series against `x`, beside the line on which they would be equal."""

    x: ArrayLike
    series: Mapping[str, ArrayLike]
    span: tuple[float, float] | None = None  # what both axes must hold, for charts that are to be compared

    def draw(self, axes: Axes) -> None:
        if self.span:
            axes.update_datalim(np.c_[self.span, self.span])
        for name, colour, values in _coloured(self.series):
            axes.plot(self.x, values, ".", color=colour, ms=4, mew=0, alpha=0.45, label=name, rasterized=True)
        limits = (*axes.get_xlim(), *axes.get_ylim())
        axes.set(xlim=(min(limits), max(limits)), ylim=(min(limits), max(limits)))
        axes.axline((0, 0), slope=1, color=INK, linewidth=0.8)


@dataclass(frozen=True)
class Bars(Chart):
    """A group of bars for each label, with one bar from each series."""

    labels: Sequence[str]
    series: Mapping[str, ArrayLike]

    def draw(self, axes: Axes) -> None:
        places, width = np.arange(len(self.labels)), 0.8 / len(self.series)
        for index, (name, colour, values) in enumerate(_coloured(self.series)):
            centres = places - 0.4 + (index + 0.5) * width
            axes.bar(centres, np.asarray(values, float), width, label=name, color=colour)
        every = len(self.labels) // 15 + 1
        axes.set_xticks(places[::every], self.labels[::every])
        if len(self.labels) * max(map(len, self.labels), default=0) > 48:
            axes.set_xticks(places[::every], self.labels[::every], rotation=35, ha="right")
        axes.grid(visible=False, axis="x")

    def figures(self) -> dict[str, object]:
        return {"labels": self.labels, "series": {name: np.asarray(y) for name, y in self.series.items()}}


@dataclass(frozen=True)
class Curves(Chart):
    """Lines, each with its own x and y values: convergence, reliability."""

    series: Mapping[str, tuple[ArrayLike, ArrayLike]]
    log_y: bool = False
    diagonal: bool = False

    def draw(self, axes: Axes) -> None:
        if self.diagonal:
            axes.plot((0, 1), (0, 1), "--", color=GREY, linewidth=0.8)
        for name, colour, (x, y) in _coloured(self.series):
            axes.plot(x, y, "o-" if np.size(x) <= 25 else "-", color=colour, ms=3.5, label=name)
        if self.log_y:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_minor_formatter("{x:g}" if np.divide(*axes.get_ylim()) > 0.1 else "")

    def figures(self) -> dict[str, object]:
        return {
            "series": {name: {"x": np.asarray(x), "y": np.asarray(y)} for name, (x, y) in self.series.items()}
        }


@dataclass(frozen=True)
class Confusion(Chart):
    """Counts by observed (rows) and predicted grade (columns), shaded by their share of the row."""

    labels: Sequence[str]
    counts: np.ndarray

    def draw(self, axes: Axes) -> None:
        shares = self.counts / np.maximum(1, self.counts.sum(axis=1, keepdims=True))
        places = np.arange(len(self.labels))
        axes.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1, edgecolors="white")
        for (row, column), count in np.ndenumerate(self.counts):
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, f"{count or ''}", ha="center", va="center", color=colour)
        axes.set_xticks(places, self.labels, rotation=35, ha="right")
        axes.set_yticks(places, self.labels)
        axes.set(xlabel=self.x_label or "predicted", ylabel=self.y_label or "observed")
        axes.invert_yaxis()
        axes.grid(visible=False)

    def figures(self) -> dict[str, object]:
        return {"labels": self.labels, "counts": self.counts}


def convergence(curves: Mapping[str, np.ndarray]) -> list[Curves]:
    """Return a chart for each stage of training, from an estimator's `curves_`."""
    return [
        Curves(
            f"Convergence: {stage}",
            {stage: (np.arange(np.size(costs)), np.round(costs, 6))},
            log_y=bool(np.max(costs) > 10 * np.min(costs) > 0),
            x_label="step",
            y_label="cost",
        )
        for stage, costs in curves.items()
    ]


def _coloured(series: Mapping[str, Any]) -> list[tuple[str, str, Any]]:
    """Return each series with its colour. The usual ones keep theirs from chart to chart."""
    taken = [USUAL_COLOURS.get(name) for name in series]
    free = cycle(colour for colour in COLOURS if colour not in taken)
    return [(name, USUAL_COLOURS.get(name) or next(free), values) for name, values in series.items()]
