"""A forecast model's file."""

from pathlib import Path
from typing import Literal

from edgeaq.model import Card, Model


class ForecastCard(Card):
    kind: Literal["forecast"] = "forecast"
    scale: str
    issue_hour: int


ForecastModel = Model[ForecastCard]


def load_forecast(path: Path) -> ForecastModel:
    return Model.load(path, ForecastCard)
