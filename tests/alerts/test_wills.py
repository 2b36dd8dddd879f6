import pytest

from edgeaq.formats import Decoder
from edgeaq.formats.wills import will_reader

TASMOTA = b'{"SDS0X1":{"PM2.5":5}}'


@pytest.mark.parametrize(
    ("format", "pattern", "reading", "will", "subscription"),
    [
        ("tasmota", None, ("tele/roof/SENSOR", TASMOTA), ("tele/roof/LWT", b"Offline"), "tele/+/LWT"),
        ("tasmota", "+/tele/SENSOR", ("a/tele/SENSOR", TASMOTA), ("a/tele/LWT", b"Offline"), "+/tele/LWT"),
        ("tasmota", "tele/a/SENSOR", ("tele/a/SENSOR", TASMOTA), ("tele/a/LWT", b"Offline"), "tele/a/LWT"),
        ("esphome", None, ("roof/sensor/pm25/state", b"5"), ("roof/status", b"offline"), "+/status"),
        (
            "pypms",
            None,
            ("homie/a/pm25/concentration", b"5"),
            ("homie/a/$online", b"false"),
            "homie/+/$online",
        ),
        (
            "zigbee2mqtt",
            None,
            ("zigbee2mqtt/Living room", b'{"pm25":5}'),
            ("zigbee2mqtt/Living room/availability", b'{"state":"offline"}'),
            "zigbee2mqtt/+/availability",
        ),
    ],
)
def test_a_will_names_the_station_of_the_readings(format, pattern, reading, will, subscription):
    reader = will_reader(format, pattern)
    assert reader.subscription == subscription
    assert reader.read(*will) == (Decoder(format, pattern).decode(*reading).station, False)
    assert reader.read(*reading) is None
    assert reader.read(will[0], b"") is None


@pytest.mark.parametrize(("format", "topic"), [("json", None), ("tasmota", "air/{station}"), ("pypms", "#")])
def test_other_sources_have_no_will(format, topic):
    assert will_reader(format, topic) is None
