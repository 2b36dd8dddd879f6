import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from edgeaq.times import HOUR, MINUTE
from edgeaq.web.server import MAX_BODY_BYTES, MAX_CONNECTIONS, MAX_HEADER_BYTES
from tests.processes import Peer, eventually, stamp, write_config
from tests.providers.service import serving
from tests.web.stage import Web, hours_before, store_hours
from trainer.demo.broker import free_port

ANY_PORT = '[web]\nlisten = "127.0.0.1:0"\n'


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    """It has a year of one station, and no broker."""
    folder = tmp_path_factory.mktemp("web")
    store_hours(folder / "state", "roof", hours_before([10.0] * 8700))
    with Web(write_config(folder, f"mqtt://127.0.0.1:{free_port()}", tables=ANY_PORT)) as running:
        yield running


def connect(web):
    return socket.create_connection(("127.0.0.1", urlsplit(web.url).port), timeout=30)


def test_more_stalled_clients_than_there_is_room_for_block_no_one(web):
    path = f"/api/history?station=roof&from={stamp(time.time() - 8700 * HOUR)}"
    year = f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with ExitStack() as stack:
        stalled = [stack.enter_context(connect(web)) for _ in range(2 * MAX_CONNECTIONS + 10)]
        for client in stalled[-20:]:
            client.sendall(b"POST /ingest/airrohr HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{")
        for _ in range(3):  # these never read their long replies
            stack.enter_context(connect(web)).sendall(year.encode())
        assert web.ask("/api/stations")[0] == 200
        assert stalled[0].recv(1) == b""


@pytest.mark.parametrize(
    ("header", "status"),
    [(f"Content-Length: {MAX_BODY_BYTES + 1}", b"413"), ("Cookie: " + "x" * MAX_HEADER_BYTES, b"431")],
    ids=["body", "header"],
)
def test_an_oversized_request_is_refused_before_its_body_comes(web, header, status):
    with connect(web) as client:
        client.sendall(f"POST /ingest/airrohr HTTP/1.1\r\nHost: localhost\r\n{header}\r\n\r\n".encode())
        assert client.recv(99).split()[1] == status


def test_it_serves_the_history_without_a_broker_and_loads_no_heavy_library(web):
    status, page = web.ask("/?span=year")
    assert (status, "The broker is away" in page, "data-readout" in page) == (200, True, True)
    loaded = Path(f"/proc/{web.process.pid}/maps").read_text()
    assert "msgspec" in loaded
    assert [name for name in ("numpy", "onnxruntime", "pandas", "pydantic") if name in loaded] == []


def test_a_port_that_is_taken_is_one_clear_error(web, tmp_path):
    config = write_config(
        tmp_path, f"mqtt://127.0.0.1:{free_port()}", tables=f'[web]\nlisten = "{urlsplit(web.url).netloc}"'
    )
    ended = subprocess.run(
        [sys.executable, "-m", "edgeaq", "web", "--config", config], capture_output=True, text=True
    )
    assert (ended.returncode, ended.stderr.count("\n"), "cannot listen on" in ended.stderr) == (2, 1, True)


def test_it_reads_all_that_the_real_daemon_says_and_delivers_its_alert(broker, new_daemon, new_web, tmp_path):
    with serving(lambda request: b"") as hook, Peer(broker) as peer:
        (tmp_path / "hook").write_text(hook.url)
        config = write_config(tmp_path, broker.url, tables=f'{ANY_PORT}[alerts]\nwebhook_url_file = "hook"')
        new_daemon(config)
        web, now = new_web(config), time.time()
        for age in [*range(47 * HOUR, HOUR, -10 * MINUTE), *range(HOUR, -1, -MINUTE)]:
            peer.send(
                "sensors/roof", {"time": stamp(now - age), "pm25": 130 + age % 7, "humidity": 50 + age % 11}
            )
        (roof,) = eventually(
            lambda: [each for each in web.json("/api/stations") if each["alerts"] and each["index"]]
        )
        assert (roof["state"], roof["level"], roof["alerts"][0]["kind"]) == ("online", 4, "air")
        assert eventually(lambda: web.json("/api/forecasts")[0]["hourly"])["hours"]
        eventually(lambda: len(web.json("/api/history?station=roof")) >= 46)
        assert "The coming hours" in web.ask("/")[1]
        assert "roof" in json.dumps(json.loads(eventually(lambda: hook.requests, 90)[0].body))
    assert "ignored the message" not in web.log
