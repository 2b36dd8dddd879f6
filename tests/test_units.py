import pytest

from edgeaq.errors import UserError
from edgeaq.units import conversion


@pytest.mark.parametrize(
    ("quantity", "unit", "given", "expected"),
    [
        ("temperature", "°F", 68, 20),
        ("temperature", "f", -40, -40),
        ("temperature", "℃", 3, 3),
        ("pressure", "mmHg", 760, 1013.25),
        ("pressure", "inHg", 29.9213, 1013.25),
        ("pm25", "μg/m3", 7, 7),
        ("pm25", "mg/m3", 0.035, 35),
        ("no2", "ppb", 100, 188.18),
        ("co", "ppm", 9, 10.31),
        ("wind_speed", "km/h", 36, 10),
    ],
)
def test_a_unit_is_converted_however_it_is_typed(quantity, unit, given, expected):
    assert conversion(quantity, unit)(given) == pytest.approx(expected, abs=0.01)


def test_a_unit_of_another_quantity_is_refused_with_the_choices():
    with pytest.raises(UserError, match="°C, °F, K"):
        conversion("temperature", "Pa")
