"""Forecasts for the next days and hours, from a station's recent hours and an optional weather outlook."""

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
