"""A report: a plain verdict, then tables and charts, as one self-contained page and as JSON."""

from trainer.report.charts import Bars, Confusion, Curves, Scatter, TimeSeries, convergence
from trainer.report.page import Block, Report, Section
from trainer.report.tables import Grid

__all__ = [
    "Bars",
    "Block",
    "Confusion",
    "Curves",
    "Grid",
    "Report",
    "Scatter",
    "Section",
    "TimeSeries",
    "convergence",
]
