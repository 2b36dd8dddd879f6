"""The US EPA's corrections for Plantower sensors, which need no training.

They were fitted on PurpleAir units in the United States, and take the sensor's own humidity in %.
"""


def correct_cf1(pm25: float, humidity: float) -> float:
    """Return corrected PM2.5 in µg/m³, from a CF=1 value x in µg/m³ and the humidity RH in %.

    Up to 570 it is 0.524 x - 0.0862 RH + 5.75 (Barkjohn 2021, AMT 14, 4617). From 611 on it is the quadratic
    that Barkjohn 2022 added for dense smoke, and between them it passes from one to the other.
    """
    linear = 0.524 * pm25 - 0.0862 * humidity + 5.75
    return _blend(pm25, 570, linear, 611, 4.21e-4 * pm25**2 + 0.392 * pm25 + 3.44)


def correct_atmospheric(pm25: float, humidity: float) -> float:
    """Return corrected PM2.5 in µg/m³, from an atmospheric value in µg/m³ and the humidity in %.

    This is the five-piece equation of the AirNow Fire and Smoke Map. Its slope is 0.524 up to 30 and 0.786
    from 50 to 210, and from 260 on it is a quadratic that ignores humidity.
    """
    linear = _blend(pm25, 30, 0.524, 50, 0.786) * pm25 - 0.0862 * humidity + 5.75
    return _blend(pm25, 210, linear, 260, 8.84e-4 * pm25**2 + 0.69 * pm25 + 2.966)


def _blend(pm25: float, start: float, below: float, end: float, above: float) -> float:
    """Return `below` up to `start`, `above` from `end` on, and a straight passage between them."""
    share = min(max((pm25 - start) / (end - start), 0.0), 1.0)
    return (1 - share) * below + share * above
