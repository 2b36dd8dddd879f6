import io
import json
from types import SimpleNamespace

import pandas as pd
import pytest

from edgeaq.cli import main
from edgeaq.commands import monitors as command
from edgeaq.config.sections import Broker
from edgeaq.errors import BadMessage
from edgeaq.messages.monitor import parse_monitor
from edgeaq.mqtt.session import Session
from edgeaq.places import Place
from edgeaq.providers import openaq
from edgeaq.providers.networks import provider_for
from edgeaq.times import DAY, HOUR
from tests.processes import write_config
from tests.providers.networks import KEY, STAND_INS, Site, seconds
from tests.providers.service import serving

NOON = int(seconds("2026-07-14T12:00Z"))  # in summer, when CET is not Berlin's time
everywhere = pytest.mark.parametrize("network", STAND_INS, indirect=True)


def month(number):
    return {start: float(number + start // HOUR % 37) for start in range(NOON - 31 * DAY, NOON - HOUR, HOUR)}


@pytest.fixture
def network(request, broker, tmp_path, monkeypatch, capsys):
    """Five sites: by distance, one that is dead, three that work, and one out of reach."""
    name = getattr(request, "param", "openaq")
    sites = [Site(number, km, month(number)) for number, km in [(1, 9), (2, 3), (3, 6), (4, 80)]]
    sites.append(Site(5, 1, {NOON - 20 * DAY: 5.0}))
    (tmp_path / "key").write_text(f"{KEY}\n")
    clock = SimpleNamespace(time=lambda: NOON + 1200)
    monkeypatch.setattr(command, "time", clock)
    monkeypatch.setattr(command, "_history_start", lambda *_: NOON - 3 * DAY)

    def run(*words, settings="count = 2"):
        table = f"[monitors]\nprovider = '{name}'\nurl = '{service.url}'\napi_key_file = 'key'\n{settings}"
        config = write_config(tmp_path, broker.url, "latitude = 52.50049\nlongitude = 13.40049", tables=table)
        status = main(["monitors", "--config", str(config), *words])
        return SimpleNamespace(status=status, **capsys.readouterr()._asdict())

    def published():
        with Session(Broker(url=broker.url)) as session:
            monitors = [parse_monitor(m.topic, m.payload) for m in session.retained(["edgeaq/monitors/+"])]
        return {int(monitor.id.removeprefix(f"{name}-")): monitor for monitor in monitors}

    with serving(STAND_INS[name](sites)) as service:
        yield SimpleNamespace(
            name=name, sites=sites, service=service, clock=clock, run=run, published=published
        )


def since(start, hours):
    return {moment: value for moment, value in hours.items() if moment >= start}


@everywhere
def test_publishes_the_nearest_working_monitors_as_far_back_as_the_history(network):
    assert network.run().status == 0
    monitors = network.published()
    assert {number: each.hours for number, each in monitors.items()} == {
        number: since(NOON - 3 * DAY, month(number)) for number in (2, 3)
    }
    assert (monitors[2].name, monitors[2].place) == ("Park 2", pytest.approx((52.527, 13.4), abs=0.001))
    assert {"openaq": "EEA", "airnow": "Air District", "uba": "Umweltbundesamt"}[network.name] in monitors[
        2
    ].credit
    assert not [request for request in network.service.requests if "049" in str(request.query)]


@everywhere
def test_later_runs_take_new_late_revised_and_withdrawn_hours_and_keep_the_rest(network):
    hours = network.sites[1].hours
    late = hours.pop(NOON - 20 * HOUR)
    network.run()
    hours |= {NOON - 20 * HOUR: late, NOON - 45 * HOUR: 99.0, NOON - 3 * HOUR: None}
    hours |= {NOON + hour * HOUR: 10.0 + hour for hour in range(-1, 6)}
    network.clock.time = lambda: NOON + 6 * HOUR + 1200
    assert network.run().status == 0
    del hours[NOON - 3 * HOUR]
    assert network.published()[2].hours == since(NOON - 3 * DAY, hours)


@pytest.mark.parametrize("network", ["airnow"], indirect=True)
def test_an_hourly_run_fetches_few_of_airnows_large_files(network):
    network.run()
    network.service.requests.clear()
    network.run()
    assert len(network.service.requests) <= 8


@everywhere
def test_a_monitor_can_be_pinned_or_excluded_and_the_list_says_so(network):
    settings = f"count = 2\npin = '{network.name}-1'\nexclude = ['{network.name}-2']"
    lines = network.run("--list", settings=settings).out.splitlines()
    assert not network.published()
    assert [line.split()[1:6] for line in lines[-2:]] == [
        ["5.9", "2026-07-14", "11:00", "used", "Park"],
        ["8.9", "2026-07-14", "11:00", "pinned", "Park"],
    ]
    assert "is excluded" in lines[-3]
    network.run(settings=settings)
    assert set(network.published()) == {1, 3}


@everywhere
def test_writes_a_period_as_csv(network):
    words = "--history", "--since", "2026-07-01", "--until", "2026-07-02", "--monitor", f"{network.name}-1"
    table = pd.read_csv(io.StringIO(network.run(*words).out))
    assert (len(table), table.time[0], set(table.station)) == (48, "2026-07-01T00:00:00+00:00", {words[-1]})
    assert table.pm25.tolist() == [month(1)[seconds(time)] for time in table.time]


@everywhere
@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ((429, b"", {"Retry-After": "3600"}), "429"),
        ((500, b"", {}), "500"),
        (b"<html>", "is not what"),
        (b'{"results": [], "indices": [], "data": []}', "no working monitor|is not what"),
    ],
    ids=["limit", "down", "page", "empty"],
)
def test_a_bad_answer_is_explained_and_loses_nothing(network, caplog, reply, complaint):
    network.run()
    before = {number: each.hours for number, each in network.published().items()}
    network.service.answer = lambda request: reply
    result = network.run()
    assert result.status == 2
    assert any(part in result.err + caplog.text for part in complaint.split("|"))
    assert KEY not in result.err + caplog.text
    assert {number: each.hours for number, each in network.published().items()} == before


@pytest.mark.parametrize("status", [429, 500])
def test_one_monitors_failure_does_not_cost_the_others(network, status):
    answer = network.service.answer
    network.service.answer = lambda request: (status, b"", {}) if "/31/" in request.path else answer(request)
    assert network.run().status == 2
    assert set(network.published()) == {2}


def test_openaq_is_paged_and_its_daily_means_are_refused(network, monkeypatch):
    monkeypatch.setattr(openaq, "PAGE_ROWS", 10)
    network.sites[1].averaging = "24:00:00"
    assert "gives means of more than an hour" in network.run("--list").out
    network.run()
    assert {number: len(each.hours) for number, each in network.published().items()} == {3: 71, 1: 71}


def test_openaq_waits_when_its_allowance_is_spent(network, monkeypatch):
    answer, waits = network.service.answer, []
    monkeypatch.setattr(openaq, "time", SimpleNamespace(sleep=waits.append))
    headers = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "17"}
    network.service.answer = lambda request: (200, answer(request), headers)
    assert (network.run().status, waits[:2]) == (0, [0, 17])


def test_a_wrong_key_is_named_but_not_shown(network, tmp_path):
    (tmp_path / "key").write_text("mistyped")
    error = network.run().err
    assert "check the key in api_key_file" in error
    assert "mistyped" not in error


def test_every_outlasts_an_outage(network):
    answer, pauses = network.service.answer, []

    def sleep(seconds):
        network.service.answer = answer
        pauses.append(seconds)
        if len(pauses) == 2:
            raise KeyboardInterrupt

    network.service.answer, network.clock.sleep = lambda request: (503, b"", {}), sleep
    network.run("--every", "1h")
    assert (pauses, set(network.published())) == ([HOUR, HOUR], {2, 3})


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--every", "1s"], "from 10m"),
        (["--since", "2026-01-01"], "go with --history"),
        (["--history", "--since", "2027-01-01"], "--since must"),
        (["--list", "--latitude", "52"], "give both"),
    ],
)
def test_a_mistake_is_refused_before_any_request(network, words, complaint):
    assert complaint in network.run(*words).err
    assert not network.service.requests


def test_a_place_gets_a_network_with_no_key_where_there_is_one():
    places = [(52.52, 13.4), (48.14, 11.58), (50.94, 6.96), (39.7, -105), (50.08, 14.43), (0.3, 32.6)]
    assert [provider_for(Place(*place)) for place in places] == [*["uba"] * 3, "airnow", *["openaq"] * 2]


def test_another_program_needs_to_send_only_the_hours():
    hours = [
        {"time": f"2026-07-14T{hour}:00:00+02:00", "pm25": value} for hour, value in [(14, 7), (15, -999)]
    ]
    monitor = parse_monitor("edgeaq/monitors/town%2Fhall", json.dumps({"hours": hours}).encode())
    assert (monitor.id, monitor.place, monitor.hours) == ("town/hall", None, {NOON: 7})


@pytest.mark.parametrize(
    "payload",
    [
        b"\xff",
        b'{"x": ' + b"[" * 50_000,
        b" " * 200_000 + b'{"hours": []}',
        b'{"hours": [{"time": "2026-07-14T12:00:00", "pm25": 1}]}',
        b'{"hours": [], "latitude": 52}',
    ],
    ids=["bytes", "nested", "large", "no offset", "half a place"],
)
def test_an_unreadable_monitor_is_a_bad_message(payload):
    with pytest.raises(BadMessage):
        parse_monitor("edgeaq/monitors/a", payload)
