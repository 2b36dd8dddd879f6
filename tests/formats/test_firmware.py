import subprocess
import sys
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from edgeaq.errors import BadMessage
from edgeaq.formats import FORMATS, Decoder, firmware
from edgeaq.formats.rivals import PATIENCE
from tests.formats.samples import MOMENT, SAMPLES, decode

TELE = "tele/roof/SENSOR"
UPLINK = "v3/town/devices/school/up"


def airrohr(**values):
    return {"sensordatavalues": [{"value_type": key, "value": str(value)} for key, value in values.items()]}


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: f"{sample['format']}: {sample['note']}")
def test_each_sample_decodes_as_expected(sample):
    zone = ZoneInfo(sample["timezone"]) if "timezone" in sample else None
    decoder = Decoder(sample["format"], device_zone=zone, fields=sample.get("fields"))
    message = sample["topic"], sample["payload"].encode()
    if "undecoded" in sample.get("flags", ()):
        with pytest.raises(BadMessage, match="payload formatter"):
            decoder.decode(*message)
        return
    reading = decoder.decode(*message)
    expected = {key: value for key, value in (sample["expect"] or {}).items() if value is not None}
    station, time = expected.pop("station", None), expected.pop("time", None)
    if not expected:
        assert reading is None or (station and not reading.values)
        return
    assert reading.station == station
    assert reading.time == (time and datetime.fromisoformat(time).timestamp())
    assert {name: value for name, value in reading.values.items() if name != "pm1"} == pytest.approx(expected)
    assert ("bad_clock" in reading.flags) == ("bad_clock" in sample.get("flags", ()))


def test_every_firmware_file_is_listed():
    assert {path.stem for path in Path(firmware.__file__).parent.glob("[a-z]*.py")} == set(FORMATS)


def test_only_the_format_in_use_is_imported_and_no_numpy():
    code = (
        "import sys, edgeaq.commands.aqi, edgeaq.commands.decode as d; d.Decoder('tts'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in modules if ".firmware." in name or name == "numpy"] == [
        "edgeaq.formats.firmware.tts"
    ]


@pytest.mark.parametrize(
    ("format", "topic", "payload", "basis"),
    [
        ("tasmota", TELE, {"PMS3003": {"PM2.5": 48, "CF2.5": 62}}, "atmospheric"),
        ("tasmota", TELE, {"SDS0X1": {"PM2.5": 48}}, None),
        ("esphome", "shed/sensor/pm_2_5/state", "4", None),
        ("airgradient", "airgradient/readings/a", {"pm02": 4}, "atmospheric"),
        ("pypms", "homie/a/pm25/concentration", "4", "atmospheric"),
        ("enviroplus", "enviroplus", {"pm25": 4}, "cf1"),
        ("airrohr", "airrohr/1", airrohr(PMS_P2=4), "atmospheric"),
        ("airrohr", "airrohr/1", airrohr(SPS30_P2=4), None),
        ("purpleair", "purpleair/a", {"pm2_5_atm": 4}, "atmospheric"),
        ("json", "sensors/a", {"pm25_cf1": 4}, "cf1"),
    ],
)
def test_the_basis_is_the_messages_where_it_tells_and_else_the_sources(format, topic, payload, basis):
    assert decode(format, topic, payload).basis == basis
    assert decode(format, topic, payload, basis="cf1").basis == (basis or "cf1")


@pytest.mark.parametrize(
    ("payload", "values"),
    [
        (
            {"SPS30": {"PM1_0": 1, "PM2_5": 2, "PM4_0": 3, "PM10": 4, "NCPM2_5": 99}},
            {"pm1": 1, "pm25": 2, "pm10": 4},
        ),
        ('{"SEN5X":{"PM2.5":4.4,"PM10":4.7,"VOC":96,}}', {"pm25": 4.4, "pm10": 4.7}),
        (
            {"PMS5003": {"PM2.5": 3, "Temperature": 9, "Humidity": 60}},
            {"pm25": 3, "temperature": 9, "humidity": 60},
        ),
        ({"ESP32": {"Temperature": 53}, "VINDRIKTNING": {"PM2.5": 3}}, {"pm25": 3}),
        ({"SHT3X_0x44": {"Temperature": 50}, "TempUnit": "F"}, {"temperature": 10}),
        ({"BMP280": {"Pressure": 750, "SeaPressure": 760}, "PressureUnit": "mmHg"}, {"pressure": 999.918}),
        ({"SDS0X1": {"PM2.5": 3}, "PMS5003": {"PM2.5": 48, "CF2.5": 62}}, {"pm25": 3}),
        (
            {
                "SEN5X": {"PM2.5": 3, "Temperature": 25, "Humidity": 30},
                "SHT3X": {"Temperature": 20, "Humidity": 40},
            },
            {"pm25": 3, "temperature": 20, "humidity": 40},
        ),
        (
            {"AM2301": {"Temperature": None, "Humidity": None}, "DS18B20": {"Temperature": 4}},
            {"temperature": 4},
        ),
    ],
)
def test_tasmota_blocks(payload, values):
    reading = decode("tasmota", TELE, payload)
    assert (reading.values, reading.flags) == (values, [])


@pytest.mark.parametrize(
    "stamps", [{"Time": "2026-03-14T16:05:00+08:00"}, {"Time": "2026-03-14T09:05:00", "Epoch": MOMENT}]
)
def test_tasmota_times_that_need_no_zone(stamps):
    assert decode("tasmota", TELE, stamps | {"SDS0X1": {"PM2.5": 3}}).time == MOMENT


@pytest.mark.parametrize(
    ("object_id", "name"),
    [
        ("pm25", "pm25"),
        ("particulate_matter__2_5__m_concentration", "pm25"),
        ("pm__2_5__m_weight_concentration", "pm25"),
        ("pms5003_pm2_5", "pm25"),
        ("pm_2_5_std", "pm25_cf1"),
        ("pm_1_0", "pm1"),
        ("pm_10_0", "pm10"),
        ("bme280_pressure", "pressure"),
        ("particulate_matter_25m_concentration", "pm25"),
        ("particulate_matter_2_5um_concentration", "pm25"),
        ("workshop_pm_25m_weight_concentration", "pm25"),
        ("living-room_pm2-5", "pm25"),
        ("pm_2_5_mass_concentration", "pm25"),
        ("pm2_5_kitchen", "pm25"),
        ("garden_pm_2_5_cf1", "pm25_cf1"),
        ("particulate_matter_10m_concentration", "pm1"),
        ("particulate_matter_100m_concentration", "pm10"),
        ("pm_10m_weight_concentration", "pm10"),
        ("basement_humidity", "humidity"),
        ("guest_room_sht31_temperature", "temperature"),
        ("pm_2_5um", None),
        ("bedroom_pm_2_5_24h_average", None),
        ("daily_pm25", None),
        ("pm_2_5_corrected", None),
        ("rpm_25", None),
        ("boiler_temperature", None),
        ("garden_dew_point_temperature", None),
        ("temperature_f", None),
        ("sea_level_pressure", None),
        ("pm_2_5_aqi", None),
        ("pm__2_5__m_number_concentration", None),
        ("internal_temperature", None),
        ("absolute_humidity", None),
    ],
)
def test_esphome_reads_the_ids_that_name_a_quantity_of_the_air(object_id, name):
    reading = decode("esphome", f"shed/sensor/{object_id}/state", "14")
    assert (reading and reading.values) == (name and {name: 14})


def esphome_values(decoder, *messages):
    readings = (
        decoder.decode(f"{node}/sensor/{name}/state", b"%d" % value) for node, name, value in messages
    )
    return [value for reading in readings if reading for value in reading.values.values()]


def test_esphome_keeps_to_the_raw_value_and_to_one_sensor_of_a_node():
    decoder = Decoder("esphome")
    pm = [("a", "pm_2_5_raw", 28), ("a", "pm_2_5", 15), ("b", "pm_2_5", 7), ("a", "pm_2_5_raw", 26)]
    assert esphome_values(decoder, *pm) == [28, 7, 26]
    climate = [("a", "basement_humidity", 80), ("a", "attic_humidity", 30)]
    assert esphome_values(decoder, *climate * 3) == [80, 30, 30, 30]


def test_an_esphome_id_that_is_gone_gives_way_and_a_mapping_overrules():
    messages = [("a", "pm_2_5_raw", 28), *[("a", "pm_2_5", 15)] * (PATIENCE + 2)]
    assert esphome_values(Decoder("esphome"), *messages) == [28, 15, 15]
    assert esphome_values(Decoder("esphome", fields={"pm_2_5": "pm25"}), *messages[:3]) == [15, 15]


@pytest.mark.parametrize(
    ("format", "topic", "payload", "values"),
    [
        ("airrohr", "airrohr/1", airrohr(SDS_P1=-1, SDS_P2=-1, humidity=80), {"humidity": 80}),
        ("airrohr", "airrohr/1", airrohr(SDS_P1=-1, SDS_P2=-1, PMS_P1=9, PMS_P2=6), {"pm10": 9, "pm25": 6}),
        (
            "airrohr",
            "airrohr/1",
            airrohr(BME280_temperature=-128, BME280_humidity=-1, BME280_pressure=-1, temperature=-1),
            {"temperature": -1},
        ),
        (
            "airrohr",
            "airrohr/1",
            airrohr(SEN5X_P2=9, SEN5X_temperature=16, SEN5X_humidity=59),
            {"pm25": 9, "temperature": 16, "humidity": 59},
        ),
        ("tasmota", TELE, {"SDS0X1": {"PM2.5": -1}, "SPS30": {"PM2_5": 4}}, {"pm25": 4}),
        ("tasmota", TELE, {"DS18B20": {"Temperature": -127}, "BMP": {"Temperature": 3}}, {"temperature": 3}),
        ("airgradient", "airgradient/readings/a", {"pm02": 4, "atmp": -1000, "rhum": -1}, {"pm25": 4}),
        ("purpleair", "purpleair/a", {"pm2_5_atm": -1, "pm2_5_atm_b": 6}, {"pm25": 6, "pm25_b": 6}),
        ("json", "sensors/a", {"pm25": -1}, {"pm25": -1}),
    ],
)
def test_a_mark_for_no_value_is_none_and_leaves_it_to_a_working_sensor(format, topic, payload, values):
    reading = decode(format, topic, payload)
    assert (reading.values, reading.flags) == (values, [])


@pytest.mark.parametrize(
    ("stamp", "time"), [("1970/01/01T00:02:00z", MOMENT), ("2026/03/14T08:04:00z", MOMENT - 60)]
)
def test_a_bridge_dates_a_message_that_has_no_usable_time(stamp, time):
    payload = {"pm2_5_atm": 4, "DateTime": stamp, "received_at": "2026-03-14T09:05:00+01:00"}
    reading = decode("purpleair", "purpleair/porch", payload)
    assert (reading.time, reading.flags) == (time, [])


def test_airgradient_ignores_satellites_corrected_values_and_no_value_codes():
    payload = {"pm02": 4, "pm10": -1, "atmpCompensated": 7, "satellites": {"ab": {"atmp": 20}}}
    assert decode("airgradient", "airgradient/readings/a", payload).values == {"pm25": 4}


@pytest.mark.parametrize(
    "topic", ["bridge/state", "air/set", "air/set/pm25", "air/l1/get", "air/availability"]
)
def test_zigbee2mqtt_requests_and_bridge_topics_are_no_readings(topic):
    assert decode("zigbee2mqtt", f"zigbee2mqtt/{topic}", {"pm25": 4}) is None


def test_zigbee2mqtt_under_another_base_topic_with_milliseconds():
    reading = decode(
        "zigbee2mqtt", "z2m/garden/bridge", {"pm25": 4, "last_seen": MOMENT * 1000}, "z2m/{station}"
    )
    assert (reading.station, reading.time) == ("garden/bridge", MOMENT)
    assert decode("zigbee2mqtt", "zigbee2mqtt/button/action", "single") is None


def test_airrohr_never_takes_ppd42_counts_for_pm():
    assert decode("airrohr", "airrohr/1", airrohr(P1=900, P2=40, BMP280_pressure=99000)).values == {
        "pressure": 990
    }


def test_purpleair_with_one_laser_and_a_bme680():
    payload = {"pm2_5_atm": 4, "pm2.5_aqi": 17, "current_temp_f_680": 50}
    assert decode("purpleair", "purpleair/porch", payload).values == {"pm25": 4, "temperature": 10}


def test_purpleair_with_a_failed_channel_says_so():
    reading = decode("purpleair", "purpleair/porch", {"pm2_5_atm": "nan", "pm2_5_atm_b": 6})
    assert (reading.values, reading.flags) == ({"pm25": 6, "pm25_b": 6}, ["bad_pm25_a"])


def test_tts_lists_need_a_mapping_and_other_events_are_no_readings():
    payload = {"uplink_message": {"decoded_payload": [{"value": 7}, {"value": 12}]}}
    assert decode("tts", UPLINK, payload) is None
    assert decode("tts", UPLINK, payload, fields={"1.value": "pm25"}).values == {"pm25": 12}
    assert decode("tts", "v3/town/devices/school/join", {"join_accept": {}}, "v3/#") is None
    assert decode("tts", UPLINK, {"uplink_message": {"f_cnt": 3}}) is None
