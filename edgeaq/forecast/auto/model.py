"""The two shipped ONNX files: one for the next days, and one for the next hours."""

from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from edgeaq.forecast.auto.arrays import Floats
from edgeaq.forecast.auto.inputs import Inputs
from edgeaq.models.card import Card
from edgeaq.models.model import Model
from edgeaq.scales import Scale

NAME = "auto"
Horizon = Literal["days", "hours"]

# The columns that the graphs give. Locations are departures from the level of the Inputs. That of the
# hours gives only the first two.
LOCATION, LOG_SPREAD, WORST_LOCATION, WORST_LOG_SPREAD, LOCATION_WITHOUT_WEATHER = range(5)
LOG_SPREADS = (-3.5, 0.3)  # the bounds of a spread's logarithm, which hold however odd the inputs


class AutoCard(Card, kw_only=True):
    kind: Literal["auto"] = "auto"
    credits: list[str]  # the publisher and licence of each series that it was fitted on


@cache
def shipped(horizon: Horizon) -> Model[AutoCard]:
    """Return a shipped model. It is read when first needed, and then serves every station."""
    return Model(Path(__file__).with_name(f"{horizon}.onnx").read_bytes(), AutoCard)


def run(model: Model[AutoCard], inputs: Inputs) -> Floats:
    """Return the model's outputs by issue, row and column."""
    table = inputs.table()
    return model.run(table.reshape(-1, table.shape[-1])).reshape(*table.shape[:2], -1).astype(float)


def distribution(outputs: Floats, level: Floats, scale: Scale | None = None) -> tuple[Floats, Floats]:
    """Return the locations and spreads of logged PM2.5: the mean's, or that by which `scale` grades a day."""
    by_worst_hour = scale is not None and scale.daily_windows["pm25"][0] == "1h"
    location, log_spread = (WORST_LOCATION, WORST_LOG_SPREAD) if by_worst_hour else (LOCATION, LOG_SPREAD)
    return outputs[..., location] + level[:, None], np.exp(outputs[..., log_spread].clip(*LOG_SPREADS))
