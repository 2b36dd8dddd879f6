import tomllib

import pytest

from edgeaq.cli import main
from edgeaq.config.file import load_config
from edgeaq.formats import FORMATS, Decoder
from edgeaq.formats.recognition import HeardSource, recognise
from tests.formats.samples import SAMPLES, encoded
from tests.processes import Peer

OPTIONS = ["discover", "--timezone", "Europe/Berlin", "--scale", "eu-2024", "--seconds", "0.3"]


def sources_of(messages):
    return recognise((topic, encoded(payload)) for topic, payload in messages.items())


def first_sample(format):
    return next(sample for sample in SAMPLES if sample["format"] == format)


def test_every_firmware_is_recognised_on_its_default_topic():
    sources = recognise(
        (sample["topic"], sample["payload"].encode()) for sample in SAMPLES if "fields" not in sample
    )
    assert [(source.format, source.topic) for source in sources] == [(name, None) for name in FORMATS[1:]]
    assert sources[0].stations == {"roof", "hall"}


@pytest.mark.parametrize(
    "format", ["tasmota", "airgradient", "zigbee2mqtt", "enviroplus", "airrohr", "purpleair"]
)
def test_a_firmware_is_recognised_on_another_formats_topic(format):
    (source,) = sources_of({"sensors/roof": first_sample(format)["payload"]})
    assert (source.format, source.topic) == (format, "sensors/roof")


def test_devices_that_differ_in_one_level_share_a_source_after_the_narrower_ones():
    messages = {f"site/{name}/air": {"pm25": 3} for name in "abc"}
    messages |= {"sensors/x": {"pm25": 3}, "site/d/air": first_sample("enviroplus")["payload"]}
    assert [(source.format, source.topic) for source in sources_of(messages)] == [
        ("enviroplus", "site/d/air"),
        ("json", "site/{station}/air"),
        ("json", None),
    ]


@pytest.mark.parametrize(
    ("messages", "source"),
    [
        (
            {"lab": {"dust": {"PM2.5": 3, "pm25_aqi": 12}, "RH": 40, "temp": 70}},
            HeardSource("json", "lab", {"dust.PM2.5": "pm25", "RH": "humidity"}, {"lab"}),
        ),
        ({"lab/pm25": "3", "lab/humidity": "40"}, HeardSource("json", "lab/{field}", {}, {"lab"})),
        (
            {"shed/sensor/mypm25/state": "3", "shed/sensor/humidity/state": "40"},
            HeardSource("esphome", "shed/sensor/+/state", {"mypm25": "pm25"}, {"shed"}),
        ),
        (
            {"shed/sensor/pm_2_5/state": "3", "shed/sensor/daily_pm25/state": "4"},
            HeardSource("esphome", None, {}, {"shed"}),
        ),
        (
            {"home/shed/sensor/pm25/state": "3"},
            HeardSource("esphome", "home/shed/sensor/+/state", {}, {"home/shed"}),
        ),
    ],
)
def test_other_keys_and_layouts_get_a_topic_and_a_mapping(messages, source):
    assert sources_of(messages) == [source]


def test_the_printed_config_loads_and_reads_what_was_heard_whatever_its_names(broker, tmp_path, capsys):
    topic = 'a "b" \\ {c}/屋顶 \u202e"] x = 1'
    messages = {topic: {'"\n\x7f': {"pm2_5": 7}}, "tele/roof/SENSOR": first_sample("tasmota")["payload"]}
    with Peer(broker) as peer:
        for message in (*messages.items(), ("aq/roof/reading", {"pm25": 3, "pm25_low": 1})):
            peer.send(*message, retain=True).wait_for_publish()
    assert main([*OPTIONS, "--broker", broker.url, "--home-assistant"]) == 0
    path = tmp_path / "edgeaq.toml"
    path.write_text(capsys.readouterr().out, "utf-8")
    config = load_config(path)
    assert (config.broker.url, config.scale, config.home_assistant) == (broker.url, "eu-2024", True)
    readings = [
        source.decoder.decode(topic, encoded(payload))
        for source, (topic, payload) in zip(config.source, messages.items(), strict=True)
    ]
    assert [reading.values["pm25"] for reading in readings] == [7, 48]


def test_the_config_names_the_password_file_and_not_the_password(new_mosquitto, tmp_path, capsys):
    broker, secret = new_mosquitto(), tmp_path / "secret"
    secret.write_text("hunter2")
    with Peer(broker) as peer:
        peer.send("sensors/a", {"pm25": 3}, retain=True).wait_for_publish()
    assert main([*OPTIONS, "--broker", broker.url, "--username", "me", "--password-file", str(secret)]) == 0
    assert main([*OPTIONS, "--broker", broker.url.replace("//", "//me:hunter2@")]) == 2
    printed = "".join(capsys.readouterr())
    assert str(secret) in printed
    assert "hunter2" not in printed


def test_topics_that_were_not_read_are_named_with_a_mapping_that_reads_them(broker, caplog):
    messages = {"plug/power": {"watt": 4}, "lab/box": {"staub": {"fein": 7}}, "door": "open"}
    with Peer(broker) as peer:
        for message in messages.items():
            peer.send(*message, retain=True).wait_for_publish()
    assert main([*OPTIONS, "--broker", broker.url]) == 2
    first, suggestion, second = caplog.messages[1:4]
    assert first == 'not read: "lab/box", with numbers under "staub.fein"'
    assert second == 'not read: "plug/power", with numbers under "watt"'
    (source,) = tomllib.loads(suggestion.partition("\n")[2])["source"]
    assert Decoder(**source).decode("lab/box", encoded(messages["lab/box"])).values == {"pm25": 7}


@pytest.mark.parametrize(("place", "provider"), [((52.52, 13.4), "uba"), ((-33.45, -70.66), "openaq")])
def test_coordinates_add_the_monitors_that_serve_them(broker, tmp_path, capsys, place, provider):
    with Peer(broker) as peer:
        peer.send("sensors/a", {"pm25": 3}, retain=True).wait_for_publish()
    words = [*OPTIONS, "--broker", broker.url, "--latitude", str(place[0])]
    assert main(words) == 2
    assert main([*words, "--longitude", str(place[1])]) == 0
    path = tmp_path / "edgeaq.toml"
    path.write_text(capsys.readouterr().out, "utf-8")
    config = load_config(path)
    assert (config.settings(config.source[0], "a").place, config.monitors.provider) == (place, provider)
    assert config.monitors.api_key_file == (tmp_path / "openaq-key" if provider == "openaq" else None)


def test_a_quiet_broker_gets_advice_and_no_config(broker, capsys):
    assert main([*OPTIONS, "--broker", broker.url]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert "--seconds" in err
