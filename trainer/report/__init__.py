"""A report: a plain verdict, then tables and charts, as one self-contained page and as JSON."""

from trainer.report.charts import Bars, Confusion, Curves, Scatter, TimeSeries, convergence
from trainer.report.page import Block, Chapter, Report, Tone, to_json
from trainer.report.tables import Grid

__all__ = [
    "Bars",
    "Block",
    "Chapter",
    "Confusion",
    "Curves",
    "Grid",
    "Report",
    "Scatter",
    "TimeSeries",
    "Tone",
    "convergence",
    "to_json",
]
