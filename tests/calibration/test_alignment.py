import numpy as np
import pytest

from edgeaq.calibration.alignment import align
from edgeaq.times import HOUR


@pytest.mark.parametrize("offset", [-1, 0, 1, 5])
@pytest.mark.parametrize("seed", range(3))
def test_an_offset_of_one_hour_is_found_in_smooth_air(offset, seed):
    random = np.random.default_rng(seed)
    air = 200 + np.cumsum(random.normal(0, 2, 500))
    sensor, reference = (air + random.normal(0, 1, 500) for _ in range(2))
    starts = np.arange(500) * HOUR
    found = align(
        dict(zip(starts, sensor, strict=True)), dict(zip(starts + offset * HOUR, reference, strict=True))
    )
    assert found.correlations[-offset * HOUR] - found.correlations[HOUR - offset * HOUR] < 0.05
    assert found.shift == -offset * HOUR
