import pytest

from edgeaq.calibration.epa import correct_atmospheric, correct_cf1
from edgeaq.calibration.features import Recent
from edgeaq.calibration.methods import load_calibration


def estimate(basis, **inputs):
    epa = load_calibration("epa")
    return epa.estimate([epa.row(inputs, basis, Recent())])[0]


@pytest.mark.parametrize(
    ("basis", "pm25", "expected"),
    [
        ("cf1", 100, 53.84),
        ("cf1", 700, 484.13),
        ("atmospheric", 20, 11.92),
        ("atmospheric", 40, 27.64),
        ("atmospheric", 100, 80.04),
        ("atmospheric", 235, 200.04),
        ("atmospheric", 300, 289.53),
    ],
)
def test_each_basis_has_its_own_equation(basis, pm25, expected):
    assert estimate(basis, pm25=pm25, humidity=50) == (pytest.approx(expected, abs=0.01), None, None, ())


@pytest.mark.parametrize("correct", [correct_cf1, correct_atmospheric])
def test_the_pieces_meet(correct):
    assert all(0 < correct(pm25 + 1, 50) - correct(pm25, 50) < 3 for pm25 in range(1000))


def test_clean_humid_air_is_not_negative():
    assert estimate("cf1", pm25=0, humidity=95).value == 0


def test_missing_humidity_is_flagged():
    assert estimate("cf1", pm25=100) == (pytest.approx(53.84), None, None, ("fallback",))


def test_no_equation_is_guessed_without_a_basis():
    assert estimate(None, pm25=100, humidity=50) == (100, None, None, ("basis_unstated", "uncalibrated"))
