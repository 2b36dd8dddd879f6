"""The report as a whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import jinja2
import pydantic_core

from edgeaq import __version__
from trainer.report.charts import Chart
from trainer.report.tables import Grid, shown

GENERATOR = "edgeaq report"

Tone = Literal["good", "fair", "poor"]
Block = str | list[str] | Grid | Chart  # a paragraph, a list of points, a table or a chart


@dataclass(frozen=True)
class Chapter:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    title: str
    verdict: str  # a sentence or two that a reader could stop after
    sections: Sequence[Chapter]
    tone: Tone = "good"
    headlines: Mapping[str, Any] = field(default_factory=dict)  # a few figures by label, shown large
    figures: Mapping[str, Any] = field(default_factory=dict)  # for programs: top-level keys of the JSON

    def html(self) -> str:
        pages = jinja2.Environment(
            loader=jinja2.PackageLoader("trainer.report", ""),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        pages.filters["shown"] = shown
        pages.tests |= {"grid": lambda b: isinstance(b, Grid), "chart": lambda b: isinstance(b, Chart)}
        return pages.get_template("page.html").render(report=self, generator=GENERATOR, version=__version__)

    def json(self) -> str:
        content = {
            "generator": GENERATOR,
            "title": self.title,
            "verdict": self.verdict,
            "tone": self.tone,
            "headlines": self.headlines,
            **self.figures,
            "sections": {section.title: list(map(_figures, section.blocks)) for section in self.sections},
        }
        return to_json(content) + "\n"

    @staticmethod
    def is_in(path: Path) -> bool:
        """Tell whether a file is the page or the JSON of some report."""
        with path.open("rb") as file:
            return GENERATOR.encode() in file.read(200)


def to_json(content: object) -> str:
    """Return indented JSON, in which numpy's values are plain ones and NaN is null."""
    return pydantic_core.to_json(
        content, indent=1, inf_nan_mode="null", fallback=lambda v: v.tolist()
    ).decode()


def _figures(block: Block) -> Any:
    if isinstance(block, Grid | Chart):
        return {"title": block.title, **({"note": block.note} if block.note else {}), **block.figures()}
    return block
