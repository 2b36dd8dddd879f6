"""From files to graded forecasts over MQTT, as users do it."""

import io
import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest

from edgeaq.cli import main
from edgeaq.config.file import HOMES, validate
from edgeaq.config.sections import Config
from edgeaq.providers.http import fetch
from edgeaq.quantities import QUANTITIES
from edgeaq.stations.faults import REASONS
from tests.processes import Peer, eventually, write_config
from tests.providers.networks import Site, uba
from tests.providers.service import serving
from trainer.demo.broker import free_port
from trainer.metrics import rmse
from trainer.simulation import simulate
from trainer.tables import TableOptions, read_table

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
ZONE = "Asia/Shanghai"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def edgeaq(*words):
    assert main([str(word) for word in words]) == 0


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The folder that the demo saved to, and what it printed."""
    folder = tmp_path_factory.mktemp("demo")
    return folder, subprocess.check_output(
        [sys.executable, "-m", "edgeaq", "demo", "--save", folder], text=True
    )


def test_the_demo_calibrates_and_forecasts_a_station_that_it_calls_simulated(demo):
    _, printed = demo
    raw, calibrated = map(float, re.search(r"raw ([\d.]+) µg/m³, calibrated ([\d.]+)", printed).groups())
    assert "SIMULATED" in printed
    assert calibrated < raw / 3
    assert printed.count("by bfgs-bp") >= 3


def test_the_demo_shows_a_station_with_no_model_improving(demo):
    days = re.findall(r"^day \d+ +([\d.]+) +([\d.]+) +(.+)", demo[1], re.MULTILINE)
    (first_raw, first, before), (last_raw, last, after) = days[0], days[-1]
    assert (first, before, after) == (first_raw, "none yet", "auto")
    assert float(last) < float(last_raw) / 2


def test_the_web_demo_serves_simulated_stations_until_it_is_stopped():
    short = "import trainer.demo.dashboard as d; d.PAST_DAYS = 1; import edgeaq.__main__"
    with subprocess.Popen(
        [sys.executable, "-c", short, "demo", "--web"], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url = next(match[0] for line in process.stdout if (match := re.search(r"http://\S+", line)))
            eventually(lambda: fetch(f"{url}api/stations").body.count(b"(simulated)") >= 6)
        finally:
            process.terminate()
    assert process.returncode == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console")], ids=lambda page: page.name
)
def test_the_commands_in_the_manual_run(page, demo, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "work"))
    lines = "".join(blocks(page, "console")).replace("\\\n", " ").splitlines()
    for command in (line[2:] for line in lines if line.startswith("$ ")):
        words = shlex.split(command, comments=True)
        if words[0] == "edgeaq" and not set(command) & set("|<>*"):
            edgeaq(*words[1:])
        else:
            subprocess.run(
                ["bash", "-eo", "pipefail", "-c", f"PATH={Path(sys.executable).parent}:$PATH; {command}"],
                check=True,
            )


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_the_configs_in_the_manual_are_valid(page):
    least = {"timezone": ZONE, "scale": "cn-2026", "source": [{"format": "json"}]}
    for block in blocks(page, "toml"):
        assert validate(Config, least | tomllib.loads(block), Path()).source


def test_the_links_in_the_manual_lead_somewhere():
    def leads_somewhere(page, link):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = [
        (page, link) for page in PAGES for link in re.findall(r"]\((?!http)([^)]+)", page.read_text("utf-8"))
    ]
    assert [(page.name, link) for page, link in links if not leads_somewhere(page, link)] == []


def test_every_flag_and_fault_is_on_the_page_of_remedies():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "edgeaq").rglob("*.py"))
    flags = {*REASONS, *re.findall(r'flag="(\w+)"', source)} - {f"bad_{name}" for name in QUANTITIES}
    page = (ROOT / "docs/troubleshooting.md").read_text("utf-8")
    assert [flag for flag in flags if f"`{flag}`" not in page] == []


def test_every_key_of_the_config_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    keys = {key.name for section in HOMES.values() for key in fields(section)}
    assert [key for key in keys if not re.search(rf"`(\[+(web\.)?)?{key}[]`.]", manual)] == []


def test_the_readme_leads_from_a_sensor_to_calibrated_values_on_the_dashboard(
    new_mosquitto, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    Path("broker-password").write_text("secret\n")
    Path("logins").write_text("edgeaq:secret\n")
    subprocess.run(["mosquitto_passwd", "-U", "logins"], check=True)
    broker, address = new_mosquitto(f"password_file {tmp_path}/logins"), f"127.0.0.1:{free_port()}"
    script = blocks(ROOT / "README.md", "sh")[1].replace("\\\n", " ").replace("mqtt://127.0.0.1", broker.url)
    _, discover, *services = (re.split("[>&#]", line)[0].split() for line in script.splitlines())
    simulation = simulate(3, pd.Timestamp.now("UTC"))
    air = {int(start.timestamp()): value for start, value in simulation.reference.pm25.items()}

    def shown():
        sensor.send("sensors/roof", {"pm25": 70, "humidity": 55})
        stations = json.loads(fetch(f"http://{address}/api/stations").body)
        return [each for each in stations if each["model"] == "auto" and each["pm25_low"]]

    with ExitStack() as stack:
        network = stack.enter_context(serving(uba([Site(7, 2, air)])))
        sensor = stack.enter_context(
            Peer(broker, prepare=lambda client: client.username_pw_set("edgeaq", "secret"))
        )
        sensor.send("sensors/roof", {"pm25": 70}, retain=True).wait_for_publish()
        edgeaq(*discover[1:], "--seconds", 0.2)
        config = capsys.readouterr().out.replace("[monitors]", f"[monitors]\nurl = '{network.url}'")
        Path("edgeaq.toml").write_text(f"state_dir = 'state'\nweb.listen = '{address}'\n{config}")
        for words, ready in zip(services, ("subscribed", "published", "serving on"), strict=True):
            process = subprocess.Popen([sys.executable, "-m", *words], stderr=subprocess.PIPE, text=True)
            stack.enter_context(process)
            stack.callback(process.terminate)
            assert any(ready in line for line in process.stderr)
        for start, row in simulation.station.resample("h").mean()[-40:].iterrows():
            sensor.send("sensors/roof", {"time": start.isoformat(), **row})
        (station,) = eventually(shown)
    assert station["pm25_low"] < station["pm25"] < station["pm25_raw"] * 0.85


def test_the_last_whole_week_of_the_papers_own_data(real_data, new_mosquitto, new_daemon, tmp_path, capsys):
    folder, options = real_data / "exports" / "cumcm", TableOptions(timezone=ZONE)
    minutes = pd.read_csv(folder / "station_minutes.csv.gz")
    minutes[minutes.time < "2019-06-04"].to_csv(tmp_path / "earlier.csv", index=False)
    minutes[minutes.time.between("2019-06-04", "2019-06-11")].to_csv(tmp_path / "week.csv", index=False)
    calibration, forecast = tmp_path / "calibration.onnx", tmp_path / "forecast.onnx"
    common = [tmp_path / "earlier.csv", "--timezone", ZONE]
    edgeaq("train", "calibration", *common, "--reference", folder / "附件1.csv", "--out", calibration)
    edgeaq(
        "train", "forecast", *common, "--calibration", calibration, "--scale", "cn-2026", "--out", forecast
    )
    capsys.readouterr()
    edgeaq("calibrate", calibration, tmp_path / "week.csv")
    offline = pd.read_csv(io.StringIO(capsys.readouterr().out))

    broker = new_mosquitto()
    models = f"calibration = '{calibration}'\nforecast = '{forecast}'"
    new_daemon(write_config(tmp_path, broker.url, "max_backlog = 'unlimited'", models))
    week = read_table([tmp_path / "week.csv"], options, keep_duplicates=True).frame
    with Peer(broker) as peer:
        for time, values in zip(week.index, week.to_dict("records"), strict=True):
            peer.send("sensors/roof", {"time": time.isoformat(), **values})
        peer.wait_for("edgeaq/roof/forecast", where=lambda each: each["issued"] >= "2019-06-10T20")
        answers = peer.wait_for("edgeaq/roof/reading", len(week))
    assert [answer["pm25"] for answer in answers] == pytest.approx(offline.pm25.tolist(), abs=0.011)

    hours = {
        pd.Timestamp(index["hour"]["start"]): index["hour"]["pm25"]
        for index in peer.payloads("edgeaq/roof/index")
    }
    table = pd.DataFrame(
        {
            "calibrated": pd.Series(hours).tz_convert("UTC"),
            "raw": week.pm25.resample("h").mean(),
            "reference": read_table([folder / "附件1.csv"], options).frame.pm25,
        }
    ).dropna()
    assert len(hours) > 160
    assert len(table) > 90  # the monitor has gaps
    assert rmse(table.reference, table.calibrated) < rmse(table.reference, table.raw)

    forecasts = {each["issued"]: each for each in peer.payloads("edgeaq/roof/forecast")}
    for day in range(4, 11):
        evening = forecasts[f"2019-06-{day:02}T20:00:00+08:00"]
        assert evening["model"].startswith("bfgs-bp")
        assert [sum(each["probabilities"]) for each in evening["days"]] == pytest.approx([1] * 3, abs=0.001)
