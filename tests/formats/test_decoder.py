import io
import json
import math
import tomllib
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from paho.mqtt.client import topic_matches_sub

from edgeaq.cli import main
from edgeaq.errors import BadMessage, UserError
from edgeaq.formats import Decoder, decode_reference
from edgeaq.formats.payloads import MAX_BYTES
from edgeaq.quantities import QUANTITIES
from tests.formats.samples import MOMENT, SAMPLES, decode, encoded

BERLIN = ZoneInfo("Europe/Berlin")


def flat(payload, **options):
    return decode("json", "sensors/roof", payload, **options)


@pytest.mark.parametrize(
    "bad", ["nan", "-nan", "NaN", "inf", "ovf", "1e999", "9" * 400, "true", '"x"', '""', "[1]", "{}"]
)
def test_a_bad_field_costs_that_field_alone(bad):
    reading = flat(f'{{"note": "a nan,}}", "humidity": {bad}, "pm25": "12.5", "pm10": null}}')
    assert (reading.values, reading.flags) == ({"pm25": 12.5}, ["bad_humidity"])


def test_text_in_another_encoding_and_a_terminator_cost_nothing():
    assert flat(b'{"unit": "\xb5g", "pm25": 3}\0').values == {"pm25": 3}


def test_two_channels_give_their_mean():
    assert flat({"pm25_a": 4, "pm25_b": 6}).values["pm25"] == 5
    assert flat({"a": 0.004}, fields={"a": "pm25_a mg/m3"}).values["pm25"] == 4


@pytest.mark.parametrize("payload", [b"", b"{}", b'{"volts": 3}', b'{"pm25": null}'])
def test_a_message_without_quantities_is_no_reading(payload):
    assert flat(payload) is None


@pytest.mark.parametrize(
    ("payload", "cause"),
    [
        (b"\xff\xfe\0", "not JSON"),
        (b'{"pm25": 1', "not JSON"),
        (b'"' + b'\\"' * 30_000, "not JSON"),
        (b"12", "{field}"),
        (b'{"pm25": 1, "a": ' + b"[" * 201 + b"]" * 201 + b"}", "nested deeper"),
        (b'{"pm25": 1}'.ljust(MAX_BYTES + 1), "64 KiB"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unreadable_message_is_refused_with_its_cause(payload, cause):
    with pytest.raises(BadMessage, match=cause):
        flat(payload)


def test_a_message_at_the_limits_is_read():
    assert flat((b'{"pm25": 1, "a": ' + b"[" * 199 + b"]" * 199 + b"}").ljust(MAX_BYTES)).values == {
        "pm25": 1
    }


def test_an_endless_topic_is_refused():
    with pytest.raises(BadMessage, match="512"):
        decode("json", "sensors/" + "a" * 505, {"pm25": 1})


@pytest.mark.parametrize(
    "stamp",
    [
        "2026-03-14T08:05:00Z",
        "2026-03-14 16:05:00+0800",
        "2026-03-14t08:05:00z",
        "2026-03-14T09:05:00",
        MOMENT,
        f"{MOMENT}",
        f"{MOMENT}.0",
        f"{MOMENT}000",
        MOMENT * 10**9,
    ],
)
def test_the_usual_stamps_are_read(stamp):
    assert flat({"pm25": 1, "time": stamp}, device_zone=BERLIN).time == MOMENT


@pytest.mark.parametrize(
    "stamp",
    [
        "1970-01-01T00:05:07",
        "0001-01-01T00:00:00+14:00",
        "2000-01-01T00:00:09Z",
        "9999-12-31T23:59:59Z",
        "2026-03-29T02:30:00",
        "2026-03-14",
        "03/04/2026 08:05",
        0,
        307,
        -MOMENT,
        True,
        [],
        {},
    ],
)
def test_an_unusable_stamp_is_dropped_and_flagged(stamp):
    reading = flat({"pm25": 1, "time": stamp}, device_zone=BERLIN)
    assert (reading.time, reading.values, reading.flags) == (None, {"pm25": 1}, ["bad_clock"])


@pytest.mark.parametrize(("stamp", "zone"), [("2026-03-14T09:05:00", None), ("2026-10-25T02:30:00", BERLIN)])
def test_a_local_time_that_cannot_be_placed_is_dropped_without_blame(stamp, zone):
    reading = flat({"pm25": 1, "time": stamp}, device_zone=zone)
    assert (reading.time, reading.flags) == (None, [])


@given(st.integers(10**9, 4 * 10**9), st.integers(-12 * 60, 14 * 60), st.timezones())
def test_a_stamp_is_never_read_as_another_moment(moment, offset, zone):
    with_offset = datetime.fromtimestamp(moment, timezone(timedelta(minutes=offset)))
    local = datetime.fromtimestamp(moment, zone).replace(tzinfo=None)
    assert flat({"pm25": 1, "time": with_offset.isoformat()}, device_zone=zone).time == moment
    assert flat({"pm25": 1, "time": local.isoformat()}, device_zone=zone).time in (moment, None)


@pytest.mark.parametrize(
    ("format", "pattern", "topic", "payload", "station"),
    [
        ("json", "home/+/{station}/#", "home/up/bed room/air/now", {"pm25": 1}, "bed room"),
        ("json", "a.b/aq-{station}", "a.b/aq-7", {"pm25": 1}, "7"),
        ("json", None, "sensors/roof", {"pm25": 1, "station": "other"}, "roof"),
        ("json", "air", "air", {"pm25": 1, "station": 7}, "7"),
        ("json", "sensors/roof", "sensors/roof", {"pm25": 1}, "roof"),
        ("json", "home/+/air", "home/shed/air", {"pm25": 1}, "home/shed/air"),
        ("json", "home/{station}/{field}", "home/shed/pm25", "1", "shed"),
        ("json", "home/shed/{field}", "home/shed/pm25", "1", "home/shed"),
        ("tasmota", "+/tele/SENSOR", "roof/tele/SENSOR", {"SDS0X1": {"PM2.5": 1}}, "roof"),
        ("esphome", "home/shed/#", "home/shed/sensor/pm25/state", "1", "home/shed"),
        ("purpleair", "purpleair/{station}", "purpleair/porch", {"SensorId": "a:b", "pm2_5_atm": 1}, "porch"),
    ],
)
def test_the_station_is_named_by_the_pattern_or_else_the_payload_or_the_topic(
    format, pattern, topic, payload, station
):
    decoder = Decoder(format, pattern)
    reading = decoder.decode(topic, encoded(payload))
    assert (reading.station, reading.values["pm25"]) == (station, 1)
    assert topic_matches_sub(decoder.subscriptions[0], topic)


@pytest.mark.parametrize("topic", ["sensors", "sensors/", "sensors/a/b", "Sensors/a", "/sensors/a"])
def test_another_topic_is_no_reading(topic):
    assert decode("json", topic, {"pm25": 1}) is None


@pytest.mark.parametrize(
    "pattern", ["", "a/#/b", "a+/b", "a/{name}", "{station}/{station}", "{station}{field}", "a/{"]
)
def test_a_malformed_pattern_is_refused(pattern):
    with pytest.raises(UserError, match="cannot have the level"):
        Decoder("json", pattern)


def test_a_mapping_reaches_nested_and_dotted_keys_quoted_in_toml_or_not():
    fields = tomllib.loads(
        'dust.PM2.5 = "pm25"\n"air.0.t" = "temperature °F"\np = "pressure Pa"\nts = "time"\nid = "station"'
    )
    payload = {
        "dust": {"PM2.5": "7"},
        "air": [{"t": 50}],
        "p": 99000,
        "humidity": 40,
        "ts": MOMENT,
        "id": "x",
    }
    reading = flat(payload, fields=fields)
    assert reading.values == {"pm25": 7, "temperature": 10, "pressure": 990, "humidity": 40}
    assert (reading.station, reading.time) == ("x", MOMENT)


def test_a_mapped_key_loses_its_usual_meaning_and_a_mapped_quantity_its_usual_key():
    fields = {"pm_10": "pm1", "roof_t": "temperature"}
    assert decode("esphome", "a/sensor/pm_10/state", "3", fields=fields).values == {"pm1": 3}
    assert decode("esphome", "a/sensor/temperature/state", "3", fields=fields) is None


def test_choosing_a_sensor_keeps_the_firmwares_unit_and_drops_the_other_sensors_basis():
    payload = {
        "PMS5003": {"PM2.5": 48, "CF2.5": 62},
        "SDS0X1": {"PM2.5": 30},
        "DS18B20": {"Temperature": 50},
        "TempUnit": "F",
    }
    fields = {"SDS0X1.PM2.5": "pm25", "DS18B20.Temperature": "temperature"}
    reading = decode("tasmota", "tele/a/SENSOR", payload, fields=fields)
    assert (reading.values, reading.basis) == ({"pm25": 30, "temperature": 10}, None)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"pm25": "PM2_5"}, "key on the left"),
        ({"t": "temperature Pa"}, "not a unit"),
        ({"ts": "time ms"}, "'ts'"),
    ],
)
def test_a_wrong_mapping_is_refused_at_once(fields, cause):
    with pytest.raises(UserError, match=cause):
        Decoder("json", fields=fields)


def test_a_reference_hour_gives_its_valid_pollutants():
    payload = {"time": "2026-03-14T16:05:00+08:00", "pm25": 31, "no2": -999, "humidity": 50}
    assert decode_reference(encoded(payload)) == (MOMENT, {"pm25": 31})


@pytest.mark.parametrize(
    "payload", [{"pm25": 3}, {"time": "2026-03-14T16:00:00", "pm25": 3}, {"time": MOMENT, "pm25": 9999}, []]
)
def test_a_reference_without_a_moment_or_a_value_is_refused(payload):
    with pytest.raises(BadMessage):
        decode_reference(encoded(payload))


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=30),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=4,
)


def with_one_value_replaced(node, draw):
    if not isinstance(node, dict | list) or not node or draw(st.integers(0, 5)) == 5:
        return draw(ANY_JSON)
    key = draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
    node[key] = with_one_value_replaced(node[key], draw)
    return node


def assert_is_a_sound_reading_or_a_refusal(sample, payload):
    try:
        reading = decode(
            sample["format"], sample["topic"], payload, device_zone=BERLIN, fields=sample.get("fields")
        )
    except BadMessage:
        return
    if reading:
        assert all(name in QUANTITIES and math.isfinite(value) for name, value in reading.values.items())
        assert reading.time is None or 2000 <= datetime.fromtimestamp(reading.time, UTC).year <= 2100
        assert reading.station.encode()
        assert reading.basis in (None, "atmospheric", "cf1")


FLAT = {
    "format": "json",
    "topic": "sensors/a",
    "payload": '{"time": 1, "pm25": 1, "basis": "cf1", "station": "a"}',
}


@given(st.sampled_from([FLAT, *SAMPLES]), st.integers(0, 300), st.integers(0, 9), st.binary(max_size=9))
def test_any_bytes_give_a_reading_or_a_refusal(sample, position, cut, noise):
    payload = sample["payload"].encode()
    position %= len(payload) + 1
    assert_is_a_sound_reading_or_a_refusal(sample, payload[:position] + noise + payload[position + cut :])


@given(
    st.sampled_from([s for s in (FLAT, *SAMPLES) if s["payload"][:1] == "{" and "nan" not in s["payload"]]),
    st.data(),
)
def test_any_value_in_any_place_gives_a_reading_or_a_refusal(sample, data):
    document = with_one_value_replaced(json.loads(sample["payload"]), data.draw)
    assert_is_a_sound_reading_or_a_refusal(sample, json.dumps(document))


@pytest.fixture
def run_decode(monkeypatch, capsys):
    def run(payload, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(encoded(payload))))
        status = main(["decode", "--format", "json", *options])
        return status, json.loads(capsys.readouterr().out or "null")

    return run


def test_the_command_prints_the_reading(run_decode):
    payload = {"time": "2026-03-14T09:05:00", "pm25": 12, "t": 68}
    options = (
        "--topic",
        "a/b",
        "--pattern",
        "a/{station}",
        "--timezone",
        "Europe/Berlin",
        "--field",
        "t=temperature F",
    )
    expected = {"station": "b", "time": "2026-03-14T08:05:00+00:00", "pm25": 12, "temperature": 20}
    assert run_decode(payload, *options) == (0, expected | {"basis": None, "flags": []})


def test_the_command_prints_null_and_the_reason_for_an_unreadable_message(run_decode, caplog):
    assert run_decode("{", "--topic", "sensors/a") == (0, None)
    assert "not JSON" in caplog.text


def test_the_command_says_when_the_default_topic_would_miss_the_message(run_decode, caplog):
    assert run_decode({"pm25": 1}, "--topic", "air")[1]["pm25"] == 1
    assert "listens on sensors/+" in caplog.text
    assert run_decode({"pm25": 1}, "--topic", "air", "--pattern", "other")[0] == 2
