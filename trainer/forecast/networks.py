"""The default method: for each lead, a BFGS-BP for each set of inputs that a station may be left with."""

from itertools import product
from typing import TypedDict

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from edgeaq.errors import UserError
from edgeaq.forecast.days import graded_pollutants
from edgeaq.forecast.model import AQI_OUTPUTS, PM25_OUTPUTS, columns_of
from edgeaq.forecast.outlook import LEADS
from edgeaq.forecast.prediction import logged
from edgeaq.quantities import POLLUTANTS
from trainer.estimators.distribution import BFGSBPRegressor
from trainer.estimators.learning import Scaling, progress
from trainer.forecast.inputs import Sources, available, feature_names
from trainer.forecast.panel import Expert, Panel
from trainer.forecast.study import Examples, Study

MOST_SHIFT = 7  # hours. A day that is cut a little earlier or later is a fresh example.
ROW_SHARE = 1 / 3
DAYS_FOR_SEASON = 350  # a season that training has seen only part of is worse than none
SHORT_HISTORY = 300  # days: with this many the penalties are doubled, as the next months will be unlike them
LONG_HISTORY = 500  # days: with more, larger networks pay
MOST_MEMBERS = 12
FALLBACK_MEMBERS = 2
LEAST_DAYS = 10
# How much of the latest hours' departure from the usual level is left in a day that starts so many hours on.
MEMORY = {0: 0.62, 4: 0.55, 28: 0.2, 52: 0.1, 76: 0.05}
EQUAL_DAYS = 900  # of history, with which a model weighs as much as the shipped one
NEVER = -30.0  # the logit of a pollutant that was never the primary one


class CardFields(TypedDict, total=False):
    """The fields of a ForecastCard that depend on the method."""

    issue_hour: int
    leads: list[int]
    outputs: list[str]
    merged: tuple[int, ...]
    required: list[str]
    required_for_aqi: list[str]
    weather: list[str]
    outlook: list[str]
    auto_share: float


def shifts(study: Study) -> list[int]:
    """Return the hours by which each day is moved. A daily table's copies differ only in their outlook."""
    return [0] * (2 * MOST_SHIFT + 1) if study.table.daily else list(range(-MOST_SHIFT, MOST_SHIFT + 1))


def fit_panel(
    study: Study, examples: Examples, seed: int
) -> tuple[Panel, list[str], CardFields, dict[str, np.ndarray]]:
    """Return the panel, its inputs, its fields of the card, and one network's convergence."""
    examples = examples[~np.isnan(examples.rows[:, columns_of(["pm25_24h"])[0]])]
    sources = available(examples.rows)
    trainer = _Trainer(study, examples, sources, np.random.default_rng(seed))
    asks = [trainer.pm25] if study.grade == "pm25" else [trainer.pm25, trainer.index, trainer.primary]
    questions, fallbacks = [], sources.fallbacks()
    with progress("BFGS-BP", len(LEADS) * len(asks)) as bar:
        for lead, ask in product(LEADS, asks):
            questions.append([ask(lead, each) for each in fallbacks])
            bar.update()
    fields: CardFields = {
        "issue_hour": study.issue_hour,
        "leads": list(LEADS),
        "outputs": list(PM25_OUTPUTS if study.grade == "pm25" else PM25_OUTPUTS + AQI_OUTPUTS),
        "required": ["pm25_24h"],
        "required_for_aqi": trainer.needed_for_aqi,
        "weather": sources.measured,
        "outlook": sources.outlook,
        "auto_share": round(EQUAL_DAYS / (EQUAL_DAYS + len(np.unique(examples.day))), 3),
    }
    return Panel(questions), trainer.inputs, fields, trainer.curves


class _Trainer:
    """Fits one expert at a time, and gathers the inputs that they read."""

    def __init__(self, study: Study, examples: Examples, sources: Sources, rng: np.random.Generator) -> None:
        self._study, self._examples, self._sources, self._rng = study, examples, sources, rng
        self._copies = len(shifts(study))
        self._days = len(examples.day) / self._copies
        self._graded = graded_pollutants(study.scale, study.grade)
        self.needed_for_aqi = [f"{name}_24h" for name in self._graded[1:]]
        if study.table.daily and study.grade == "aqi":  # its ozone is no mean over a span, but the highest
            self.needed_for_aqi = [f"{name}_day" for name in (*self._graded[1:], "index")]
        self.inputs: list[str] = []
        self.curves: dict[str, np.ndarray] = {}

    def pm25(self, lead: int, sources: Sources) -> Expert:
        """Fit PM2.5, shrinking towards a forecast in which the latest air fades to the month's level."""
        names = self._names(lead, sources, ["pm25"])
        memory = float(np.interp(24 * lead - self._study.issue_hour, list(MEMORY), list(MEMORY.values())))
        prior = {"pm25_24h" if self._study.table.daily else "pm25_3h": memory, "pm25_month": 1 - memory}
        amounts = self._examples.pm25[:, lead]
        return self._distribution(lead, sources, names, amounts, [prior.get(name, 0.0) for name in names])

    def index(self, lead: int, sources: Sources) -> Expert:
        return self._distribution(
            lead, sources, self._names_for_aqi(lead, sources), self._examples.index[:, lead]
        )

    def primary(self, lead: int, sources: Sources) -> Expert:
        names, primaries = self._names_for_aqi(lead, sources), self._examples.primary[:, lead]
        rows, primaries = (each[:: self._copies // 2] for each in self._complete(names, primaries))
        scaling, seen = Scaling.standard(rows), np.unique(primaries).astype(int)
        slopes, logits = np.zeros((len(names), len(POLLUTANTS))), np.full(len(POLLUTANTS), NEVER)
        logits[seen] = 0
        if len(seen) > 1:
            fitted = LogisticRegression(C=0.02, max_iter=1000).fit(scaling(rows), primaries)
            free = seen[-len(fitted.coef_) :]  # of two classes, only the second has a logit
            slopes[:, free], logits[free] = fitted.coef_.T, fitted.intercept_
        return Expert(
            self._columns(names),
            lambda rows: softmax(scaling(rows) @ slopes + logits, axis=1),
            lambda rows: scaling(rows).affine(slopes, logits).apply("Softmax"),
        )

    def _distribution(
        self,
        lead: int,
        sources: Sources,
        names: list[str],
        amounts: np.ndarray,
        prior: list[float] | None = None,
    ) -> Expert:
        rows, amounts = self._complete(names, amounts)
        days, is_fallback = len(rows) / self._copies, sources.measured != self._sources.measured
        # The less that the inputs can tell, the more of what a fit finds in them is chance.
        ridge, decay = (40, 2.5) if sources.outlook else (50, 4) if lead == 1 else (150, 15)
        caution = 1 + SHORT_HISTORY / days
        regressor = BFGSBPRegressor(
            hidden=8 if sources.outlook and days > LONG_HISTORY and not is_fallback else 5,
            members=FALLBACK_MEMBERS if is_fallback else min(MOST_MEMBERS, 3 + round(days / 100)),
            ridge=ridge * caution,
            decay=decay * caution,
            row_share=ROW_SHARE,
            copies=self._copies,
            prior=prior,
            random_state=self._rng,
        ).fit(rows, logged(amounts))
        self.curves = self.curves or regressor.curves_
        return Expert(self._columns(names), regressor.predict_distribution, regressor.to_graph)

    def _names(self, lead: int, sources: Sources, pollutants: list[str]) -> list[str]:
        daily = self._study.table.daily
        season = ["season_sine", "season_cosine"] if self._days >= DAYS_FOR_SEASON else []
        return [*feature_names(sources, lead, pollutants, daily), *season, *([] if daily else ["hour"])]

    def _names_for_aqi(self, lead: int, sources: Sources) -> list[str]:
        if self._study.table.daily:
            return self._names(lead, sources, ["pm25"]) + self.needed_for_aqi
        return self._names(lead, sources, self._graded)

    def _complete(self, names: list[str], outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = self._examples.rows[:, columns_of(names)]
        complete = ~np.isnan(rows).any(axis=1) & ~np.isnan(outcomes)
        if complete.sum() < LEAST_DAYS * self._copies:
            raise UserError("the history has too many gaps: few of its complete days follow on one another")
        return rows[complete], outcomes[complete]

    def _columns(self, names: list[str]) -> list[int]:
        self.inputs += [name for name in names if name not in self.inputs]
        return [self.inputs.index(name) for name in names]
