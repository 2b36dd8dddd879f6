"""Forecasts for the next days and hours, from a station's recent hours and an optional weather outlook."""

from importlib import import_module
from typing import Any

from edgeaq.forecast.events import DailyForecast, Forecast, HourlyForecast
from edgeaq.forecast.forecaster import ISSUE_HOUR, Forecaster, ForecastState
from edgeaq.forecast.model import ForecastModel, load_forecast
from edgeaq.forecast.outlook import Outlook

__all__ = [
    "ISSUE_HOUR",
    "DailyForecast",
    "Forecast",
    "ForecastModel",
    "ForecastState",
    "Forecaster",
    "HourlyForecast",
    "Outlook",
    "load_forecast",
]


def __getattr__(name: str) -> Any:  # goes once its importers take these from edgeaq.messages
    moved = {"ForecastMessage": "forecast", "OutlookMessage": "outlook", "parse_outlook": "outlook"}
    if name not in moved:
        raise AttributeError(name)
    return getattr(import_module(f"edgeaq.messages.{moved[name]}"), name)
