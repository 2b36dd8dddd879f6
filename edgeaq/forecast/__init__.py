"""Graded forecasts for the next days, from a station's recent hours and an optional weather outlook."""

from edgeaq.forecast.forecaster import ISSUE_HOUR, Forecaster, ForecastState
from edgeaq.forecast.messages import ForecastMessage
from edgeaq.forecast.model import ForecastModel, load_forecast
from edgeaq.forecast.outlook import Outlook, OutlookMessage, parse_outlook

__all__ = [
    "ISSUE_HOUR",
    "ForecastMessage",
    "ForecastModel",
    "ForecastState",
    "Forecaster",
    "Outlook",
    "OutlookMessage",
    "load_forecast",
    "parse_outlook",
]
