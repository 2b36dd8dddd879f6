"""A forecast model's file, and what it says of the coming days."""

from collections.abc import Iterable
from datetime import date
from math import exp, isnan
from pathlib import Path
from typing import Annotated, Literal, cast
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Meta, field
from numpy.typing import NDArray

from edgeaq.errors import UserError
from edgeaq.forecast.auto.learner import Corrected
from edgeaq.forecast.days import DAY_INPUTS, MIDNIGHT, day_inputs, day_length
from edgeaq.forecast.features import NAMES, WITNESSES, feature_rows
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import Grade, LogNormal, Prediction, aqi_prediction, pm25_prediction
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.quantities import POLLUTANTS, WEATHER
from edgeaq.readings.history import COLUMNS
from edgeaq.scales import SCALES
from edgeaq.times import local_time, parse_zone

INPUTS = (*NAMES, *DAY_INPUTS)
_COLUMN = {name: column for column, name in enumerate(INPUTS)}
LEVELS = range(1, 7)

# The columns that a graph may give for each lead. It gives either levels or a distribution of PM2.5.
LEVEL_OUTPUTS = tuple(f"level_{level}" for level in LEVELS)
PM25_OUTPUTS = ("pm25_location", "pm25_log_spread")
AQI_OUTPUTS = ("aqi_location", "aqi_log_spread", *(f"primary_{name}" for name in POLLUTANTS))


class ForecastCard(Card, kw_only=True):
    kind: Literal["forecast"] = "forecast"
    scale: str
    grade: Grade
    issue_hour: Annotated[int, Meta(ge=0, le=MIDNIGHT)]
    leads: list[Annotated[int, Meta(ge=0, le=3)]]  # only 0 in a model that labels the finished day
    outputs: list[str]  # of each lead
    merged: tuple[int, ...] = ()  # the levels that it counts with the one below
    required: list[str]  # the inputs that it cannot do without
    required_for_aqi: list[str] = field(default_factory=list)  # without these it grades PM2.5 alone
    weather: list[str] = field(default_factory=list)  # the station's quantities that it does better with
    outlook: list[str] = field(default_factory=list)  # the quantities that it needs of an outlook
    auto_share: Annotated[float, Meta(ge=0, le=1)] = (
        0.0  # the shipped model's weight in the forecast of PM2.5
    )

    @property
    def is_label(self) -> bool:
        return self.leads == [0]

    def check(self, scale: str, timezone: str, issue_hour: int) -> None:
        """Refuse a config that the model was not made for."""
        if self.scale != scale:
            raise UserError(f"it was made for the scale {self.scale}: train it again with --scale {scale}")
        if not _same_clocks(self.timezone, timezone, int(self.period[1][:4])):
            raise UserError(f"it was made for {self.timezone}: train it again with --timezone {timezone}")
        if self.issue_hour not in (issue_hour, MIDNIGHT):
            raise UserError(
                f"it was made to issue at {self.issue_hour}:00: train it again with --issue-hour {issue_hour}"
            )

    def shortcoming(self, row: NDArray[np.float64]) -> str | None:
        """Say what a forecast from this row by INPUTS has to do without."""
        if missing := lacking(row, self.required):
            return _needs(missing)
        if missing := lacking(row, self.required_for_aqi):
            return f"PM2.5 alone is graded: {_needs(missing)}"
        unmeasured = [name for name in self.weather if lacking(row, [WITNESSES[name]])]
        return f"made without the station's {', '.join(unmeasured)}" if unmeasured else None

    def predictions(
        self, row: NDArray[np.float64], outputs: NDArray[np.floating], auto: Corrected | None = None
    ) -> list[Prediction]:
        """Interpret the graph's outputs for a row by INPUTS, and blend them with the shipped forecast."""
        grade = "pm25" if lacking(row, self.required_for_aqi) else self.grade
        table = outputs.reshape(len(self.leads), -1).astype(float)
        if auto and self.auto_share:
            own = table[:, : len(PM25_OUTPUTS)]
            own[:, 0] += auto.cams_part  # which the graph knows nothing of
            own += self.auto_share * (np.column_stack([auto.location, np.log(auto.spread)]) - own)
        return [
            self._prediction(lead, grade, dict(zip(self.outputs, columns, strict=True)))
            for lead, columns in zip(self.leads, table.tolist(), strict=True)
        ]

    def _prediction(self, lead: int, grade: Grade, outputs: dict[str, float]) -> Prediction:
        if PM25_OUTPUTS[0] not in outputs:
            chances = [outputs.get(name, 0.0) for name in LEVEL_OUTPUTS]
            return Prediction(lead, grade, chances.index(max(chances)) + 1, chances, merged=self.merged)
        pm25, graded = (
            LogNormal(outputs[f"{name}_location"], exp(outputs[f"{name}_log_spread"]))
            for name in ("pm25", grade)
        )
        if grade == "pm25":
            return pm25_prediction(lead, pm25, SCALES[self.scale])
        primaries = {name: outputs[f"primary_{name}"] for name in POLLUTANTS}
        return aqi_prediction(lead, graded, pm25, primaries, SCALES[self.scale])


class ForecastModel(Model[ForecastCard]):
    def __init__(self, content: bytes, card_type: type[ForecastCard] = ForecastCard) -> None:
        super().__init__(content, card_type)
        card, names = self.card, [column.name for column in self.card.inputs]
        known_outputs = tuple(card.outputs) in (PM25_OUTPUTS, PM25_OUTPUTS + AQI_OUTPUTS) or (
            set() < set(card.outputs) <= set(LEVEL_OUTPUTS)
        )
        if card.auto_share:
            known_outputs &= PM25_OUTPUTS[0] in card.outputs and tuple(card.leads) == LEADS
        known_inputs = {*names, *card.required, *card.required_for_aqi} <= set(INPUTS)
        known_inputs &= {*card.weather, *card.outlook} <= set(WEATHER)
        if not (known_inputs and known_outputs and card.scale in SCALES):
            raise UserError("it has an input, an output or a scale that this version of edgeaq does not know")
        if self.run(np.zeros((1, len(names)))).shape != (1, len(card.leads) * len(card.outputs)):
            raise UserError("its graph does not fit its card")
        self._columns = columns_of(names)
        self._log_spreads = [name.endswith("log_spread") for name in card.outputs]
        self._reads_days = not set(names).isdisjoint(DAY_INPUTS)

    def inputs(
        self, hours: NDArray[np.float64], today: date, zone: ZoneInfo, outlook: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """Return a row by INPUTS, from the hours before the issue of `today`."""
        row, day_of_year = np.full(len(INPUTS), np.nan), today.timetuple().tm_yday
        row[: len(NAMES)] = feature_rows(
            hours, np.array([len(hours)]), day_of_year, self.card.issue_hour, outlook[None]
        )
        if self._reads_days:
            row[len(NAMES) :] = day_inputs(hours[-day_length(today, zone) :], SCALES[self.card.scale])
        return row

    def predict(self, row: NDArray[np.float64], auto: Corrected | None = None) -> list[Prediction] | None:
        """Predict from a row that has the card's `required` inputs. None if the graph gives nonsense."""
        outputs = self.run(row[None, self._columns])
        return self.card.predictions(row, outputs, auto) if self._is_sane(outputs) else None

    def _is_sane(self, outputs: NDArray[np.float32]) -> bool:
        """Tell whether the outputs are small numbers, as chances and logarithms are."""
        table = outputs.reshape(len(self.card.leads), -1)
        return bool((abs(table) < 30).all() and (table[:, self._log_spreads] < 2).all())


def load_forecast(path: Path) -> ForecastModel:
    return cast(ForecastModel, ForecastModel.load(path, ForecastCard))


def columns_of(names: Iterable[str]) -> list[int]:
    return [_COLUMN[name] for name in names]


def lacking(row: NDArray[np.float64], names: list[str]) -> list[str]:
    """Return those of the named inputs that a row lacks."""
    return [name for name in names if isnan(row[_COLUMN[name]])]


def _needs(inputs: list[str]) -> str:
    quantities = (name.rpartition("_")[0] for name in inputs)
    names = ", ".join(name for name in quantities if name in COLUMNS)
    return f"the model needs the last day's {names}, and a pollutant counts only if calibrated or trusted"


def _same_clocks(one: str, other: str, year: int) -> bool:
    """Tell whether two zones keep the same time.

    A file's offset may have given Etc/GMT-8 where the config says Asia/Shanghai.
    """
    months = [date(year, month, 1) for month in range(1, 13)]
    return all(local_time(day, parse_zone(one)) == local_time(day, parse_zone(other)) for day in months)
