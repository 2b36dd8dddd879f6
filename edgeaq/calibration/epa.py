"""The US EPA's corrections for Plantower sensors, which need no training.

They were fitted on PurpleAir units in the United States, and take the sensor's own humidity in %.
"""


def correct_cf1(pm25: float, humidity: float) -> float:
    """Barkjohn 2021 (AMT 14, 4617), with the quadratic that Barkjohn 2022 added for dense smoke."""
    linear = 0.524 * pm25 - 0.0862 * humidity + 5.75
    return _blend(pm25, 570, linear, 611, 4.21e-4 * pm25**2 + 0.392 * pm25 + 3.44)


def correct_atmospheric(pm25: float, humidity: float) -> float:
    """The five-piece equation of the AirNow Fire and Smoke Map."""
    linear = _blend(pm25, 30, 0.524, 50, 0.786) * pm25 - 0.0862 * humidity + 5.75
    return _blend(pm25, 210, linear, 260, 8.84e-4 * pm25**2 + 0.69 * pm25 + 2.966)


def _blend(pm25: float, start: float, below: float, end: float, above: float) -> float:
    """`below` up to `start`, `above` from `end` on, and a straight passage between them."""
    share = min(max((pm25 - start) / (end - start), 0.0), 1.0)
    return (1 - share) * below + share * above
