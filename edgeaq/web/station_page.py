"""What the page of one station shows besides its present state: its charts and its calendar."""

from collections import Counter
from collections.abc import Sequence
from datetime import date, timedelta

from edgeaq.messages.alert import grades_worst_hour
from edgeaq.messages.now import advice_for
from edgeaq.readings.marks import UNMARKED
from edgeaq.storage.queries import HistoryRow
from edgeaq.times import HOUR, hour_start, local_date
from edgeaq.web.charts import ChartSeries, LineChart, line_chart
from edgeaq.web.history import daily_means, is_valid
from edgeaq.web.months import calendar_months, first_calendar_day
from edgeaq.web.overview import StationView
from edgeaq.web.periods import SPAN_DAYS, ChartPeriod, chart_period

HOURS_BEFORE_FORECAST = 6


class StationPage:
    def __init__(self, station: StationView, span: str, last_day: date | None) -> None:
        self.station, self.overview = station, station.overview
        scale, past, zone = self.overview.scale, self.overview.past, station.zone
        self.is_present = last_day is None or last_day >= station.today
        self.period = chart_period(span, None if self.is_present else last_day, self.overview.now, zone)
        self.advice = station.level and advice_for(station.level, scale, bool(station.settings.indoor))
        self.day_figure = "worst hour" if grades_worst_hour(scale) else "mean"
        marks = past.marks.get(station.name, UNMARKED).marks
        self.marks = [
            mark for mark in marks if mark.start < self.period.end and self.period.start <= mark.end
        ]
        days = past.pm25_by_day(station.name, first_calendar_day(station.today), station.today, zone)
        self.months = calendar_months(days, station.today, scale)
        self.days_by_level = Counter(day.level for month in self.months for day in month)

    @property
    def earlier(self) -> date | None:
        """The last day of the period before this one, if the store reaches back into it."""
        extent, period = self.overview.past.extents.get(self.station.name), self.period
        if not extent or extent.first >= period.start:
            return None
        return period.last_day - timedelta(SPAN_DAYS[period.span])

    @property
    def later(self) -> date | None:
        return None if self.is_present else self.period.last_day + timedelta(SPAN_DAYS[self.period.span])

    @property
    def end(self) -> date:
        """The day after the period."""
        return self.period.last_day + timedelta(1)

    @property
    def outlook_credit(self) -> str | None:
        return self.overview.parts.live.outlook_credits.get(str(self.station.settings.outlook_topic))

    def local_day(self, time: float) -> date:
        return local_date(time, self.station.zone)

    def history_chart(self) -> LineChart | None:
        station, period, scale = self.station, self.period, self.overview.scale
        hours = self.overview.past.hours(station.name, period.start, period.end)
        rows = (
            daily_means(hours, period.zone, scale.hours_needed)
            if period.is_daily
            else filter(is_valid, hours)
        )
        return line_chart(
            _history_series(list(rows)), period, scale, None if period.is_daily else self._latest
        )

    def forecast_chart(self) -> LineChart | None:
        station = self.station
        ahead = {int(hour.time.timestamp()): hour for hour in station.hours_ahead}
        if not ahead:
            return None
        start = hour_start(self.overview.now, station.zone) - HOURS_BEFORE_FORECAST * HOUR
        period = ChartPeriod("day", start, start + (HOURS_BEFORE_FORECAST + 24) * HOUR, station.zone)
        expected = {at: hour.pm25 for at, hour in ahead.items()}
        bounds = {at: (hour.pm25_low, hour.pm25_high) for at, hour in ahead.items()}
        series = [
            ChartSeries("Measured", "calibrated", self.overview.past.pm25(station.name, start, period.end)),
            ChartSeries("Forecast", "expected", expected, bounds),
        ]
        return line_chart(series, period, self.overview.scale, self._latest)

    @property
    def _latest(self) -> tuple[float, float] | None:
        reading, pm25 = self.station.reading, self.station.pm25
        return (reading.time.timestamp(), pm25) if reading and pm25 is not None else None


def _history_series(rows: Sequence[HistoryRow]) -> list[ChartSeries]:
    """Where nothing has calibrated a value, it is drawn as raw only."""
    raw = {row.start: row.pm25_raw for row in rows if row.pm25_raw is not None}
    reference = {row.start: row.reference_pm25 for row in rows if row.reference_pm25 is not None}
    calibrated = {row.start: row.pm25 for row in rows if row.model and row.pm25 is not None}
    bounds = {
        row.start: (row.pm25_low, row.pm25_high)
        for row in rows
        if row.pm25_low is not None and row.pm25_high is not None
    }
    return [
        ChartSeries("Calibrated", "calibrated", calibrated, bounds),
        ChartSeries("Raw", "raw" if calibrated else "only-raw", raw),
        ChartSeries("Reference", "reference", reference),
    ]
