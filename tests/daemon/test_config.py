import json
from pathlib import Path

import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgeaq.cli import main
from edgeaq.config.file import load_config
from edgeaq.config.planning import Planner
from edgeaq.config.sections import default_state_dir, model_path
from edgeaq.readings.marks import Mark, StationMarks
from tests.processes import write_config

URL = "mqtt://127.0.0.1:1"
MODEL = Path(__file__).parents[1] / "released" / "mlr.onnx"


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"top": "max_backlog = 48"}, "max_backlog: '48' is not a duration"),
        ({"top": "home_asistant = true"}, "home_asistant is not a setting (did you mean home_assistant?)"),
        ({"top": "prefix = 'air/#'"}, "prefix: must be one plain topic"),
        ({"top": "scale = 'us-2024'"}, "is not valid TOML"),
        ({"zone": "CST"}, "timezone: unknown time zone 'CST'"),
        ({"source": "home_assistant = true"}, "it belongs at the top"),
        ({"source": "reference_topic = 'monitor'"}, "source[1].reference_topic is not a setting here"),
        ({"source": "calibration = 'epa'"}, "source[1]: basis is required"),
        ({"source": "calibration = 'absent.onnx'"}, "absent.onnx: No such file"),
        ({"source": "forecast = 'edgeaq.toml'"}, "not a whole, self-contained ONNX file"),
        ({"tables": "[[source]]\nformat = 'tasmot'"}, "source[2]: unknown format 'tasmot'"),
        ({"tables": "[station.a]\nreference_topic = 'edgeaq/b/reading'"}, "one of edgeaq's own topics"),
        ({"source": "calibration = 'auto'"}, "needs a [monitors] table"),
        ({"top": "latitude = 52.5"}, "latitude and longitude are needed together"),
        (
            {"top": "home_assistant = 'yes'\nkeep_days = 'many'"},
            "must be true or false; keep_days: must be a whole",
        ),
        ({"tables": "[[source]]\nformat = 'json'\ntopic = '$share/g/sensors/#'"}, "the same $share prefix"),
        ({"top": "issue_hour = 24"}, "issue_hour: must be from 0 to 23"),
        ({"broker": "ca_file = 'ca.pem'"}, "certificates need a url that starts with mqtts://"),
        ({"broker": "username = 'u'\npassword_file = 'absent'"}, "cannot read password_file"),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(tmp_path, capsys, parts, message):
    assert main(["run", "--config", str(write_config(tmp_path, URL, **parts))]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("url", "line"), [("mqtt://me:hunter2@host", ""), (URL, "password = 'hunter2'")])
def test_a_password_in_the_config_is_refused_and_not_repeated(tmp_path, capsys, url, line):
    assert main(["check", "--config", str(write_config(tmp_path, url, broker=line))]) == 2
    error = capsys.readouterr().err
    assert "password_file" in error
    assert "hunter2" not in error


def test_the_zone_and_the_scale_have_no_default(tmp_path, capsys):
    (tmp_path / "edgeaq.toml").write_text("[[source]]\nformat = 'tasmota'")
    assert main(["run", "--config", str(tmp_path / "edgeaq.toml")]) == 2
    assert "timezone is required; scale is required" in capsys.readouterr().err


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    path = write_config(tmp_path, URL)
    clean = load_config(path)
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert load_config(path) == clean


def test_a_station_overrides_its_source_and_purpleair_alone_defaults_to_epa(tmp_path):
    tables = "[[source]]\nformat = 'purpleair'\n"
    tables += "[station.roof]\ncalibration = 'roof.onnx'\ntimezone = 'Europe/Oslo'"
    config = load_config(write_config(tmp_path, URL, tables=tables))
    plain, purpleair = config.source
    assert [config.settings(source, "shed").calibration for source in (plain, purpleair)] == [(), ("epa",)]
    roof = config.settings(purpleair, "roof")
    assert (roof.calibration, roof.timezone) == ((str(tmp_path / "roof.onnx"),), "Europe/Oslo")


def test_a_systemd_credential_stands_in_for_the_password_file(tmp_path, monkeypatch):
    (tmp_path / "credentials").mkdir()
    (tmp_path / "credentials" / "secret").write_text("hunter2")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    login = "username = 'u'\npassword_file = '{}'"
    other = f"[source.broker]\n{login.format('other/secret')}"
    config = load_config(write_config(tmp_path, URL, broker=login.format("secret"), tables=other))
    assert [broker.password_file.parent.name for broker in config.brokers] == ["credentials", "other"]


@given(st.text(min_size=1) | st.sampled_from(["..", ".", "../..", "/etc"]))
def test_a_station_cannot_lead_a_model_path_out_of_its_folder(name):
    parts = Path(model_path("/models/{station}/pm25.onnx", name)).parts
    assert len(parts) == 4
    assert ".." not in parts


def test_a_user_who_cannot_make_the_services_folder_gets_one_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr("edgeaq.config.sections.SERVICE_STATE_DIR", tmp_path / "absent" / "edgeaq")
    assert default_state_dir() == tmp_path / ".local/state/edgeaq"
    (tmp_path / "absent").mkdir()
    assert default_state_dir() == tmp_path / "absent" / "edgeaq"


@pytest.mark.parametrize(
    ("topics", "subscriptions"),
    [
        (["a/{station}/air", "a/yard/{station}"], ["a/+/+"]),
        (["a/{station}", "a/#", "b/{station}"], ["a/#", "b/+"]),
        (["a/{station}/x", "a/{station}/y"], ["a/+/x", "a/+/y"]),
        (["$share/g/a/{station}"], ["$share/g/a/+"]),
    ],
)
def test_no_reading_matches_two_subscriptions(tmp_path, topics, subscriptions):
    tables = "".join(f"[[source]]\nformat = 'json'\ntopic = '{topic}'\n" for topic in topics)
    config = load_config(write_config(tmp_path, URL, tables=tables))
    assert set(config.subscriptions(config.broker)) == {*subscriptions, "sensors/+", "edgeaq/outlook"}
    assert config.source[1].decoder.pattern.match(
        topics[0].removeprefix("$share/g/").replace("{station}", "s")
    )


def test_a_station_keeps_its_settings_when_its_sources_fields_are_edited(tmp_path):
    other = "[[source]]\nformat = 'json'\ntopic = 'other/{station}'"
    key = load_config(write_config(tmp_path, URL, source="fields.a = 'pm25'", tables=other)).source[0].key
    config = load_config(write_config(tmp_path, URL, source="fields.b = 'pm25'", tables=other))
    assert config.source_of(key) is config.source[0]


@pytest.mark.parametrize(
    ("source", "station", "is_auto"),
    [
        ("", "", True),
        ("calibration = '{station}.onnx'", "", True),
        ("calibration = []", "", False),
        ("calibration = 'epa'\nbasis = 'cf1'", "", False),
        ("calibration = '{model}'", "", False),
        ("calibration = '{model}'", "calibration = 'auto'", True),
        ("calibration = ['{model}', 'auto']", "", True),
        ("", "indoor = true", False),
        ("", "reference_topic = 'beside'", False),
    ],
)
def test_monitors_calibrate_a_station_that_has_nothing_better(tmp_path, source, station, is_auto):
    source, tables = source.replace("{model}", str(MODEL)), f"[monitors]\n[station.roof]\n{station}"
    config = load_config(write_config(tmp_path, URL, source=source, tables=tables))
    assert Planner(config).profile(config.source[0].key, "roof").is_auto == is_auto


@pytest.mark.parametrize(
    ("source", "own", "is_kept"), [("", "calibration = '{}'", False), ("calibration = '{}'", "", True)]
)
def test_a_swap_retires_the_stations_own_model_but_not_a_shared_one(tmp_path, source, own, is_kept):
    tables = f"[station.roof]\n{own.format(MODEL)}"
    config = load_config(write_config(tmp_path, URL, source=source.format(MODEL), tables=tables))
    planner = Planner(config)
    planner.marks = {"roof": StationMarks((Mark("roof", "swap", 2_000_000_000, 2_000_000_000),))}
    profile = planner.profile(config.source[0].key, "roof")
    assert (profile.calibrations[0].name != "none") == is_kept
    assert [fault["flag"] for fault in profile.faults] == ([] if is_kept else ["model_outdated"])


def test_check_fails_a_released_model_that_lost_to_the_raw_sensor(tmp_path, capsys):
    model = onnx.load(MODEL)
    (card,) = (entry for entry in model.metadata_props if entry.key == "edgeaq")
    card.value = json.dumps(json.loads(card.value) | {"scores": {"rmse": 9, "raw_rmse": 5}})
    onnx.save(model, tmp_path / "bad.onnx")
    assert (
        main(["check", "--config", str(write_config(tmp_path, URL, source="calibration = 'bad.onnx'"))]) == 1
    )
    assert "FAIL  models: the model" in capsys.readouterr().out
