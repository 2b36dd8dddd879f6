import logging
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys

import numpy as np
import onnx
import pytest
import trustme

from edgeaq.cli import main
from edgeaq.daemon.logs import WINDOW, RateLimit
from edgeaq.errors import UserError
from edgeaq.models.onnx_runner import open_session
from tests.processes import MOSQUITTO, Peer, eventually, write_config


@pytest.fixture
def tls_broker(new_mosquitto, tmp_path):
    """A Mosquitto that wants a client certificate, beside ca.pem, client.pem and stranger.pem."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "stranger.pem")
    for name, identity in (("server", "127.0.0.1"), ("client", "edgeaq")):
        authority.issue_cert(identity).private_key_and_cert_chain_pem.write_to_path(tmp_path / f"{name}.pem")
    broker = new_mosquitto(
        f"allow_anonymous true\nrequire_certificate true\ncafile {tmp_path}/ca.pem\n"
        f"certfile {tmp_path}/server.pem\nkeyfile {tmp_path}/server.pem"
    )
    broker.url = broker.url.replace("mqtt:", "mqtts:")
    return broker


@pytest.fixture
def guarded_broker(new_mosquitto, tmp_path):
    """A Mosquitto whose one user, edgeaq with the password hunter2, may write only its status."""
    subprocess.run(["mosquitto_passwd", "-c", "-b", tmp_path / "passwords", "edgeaq", "hunter2"], check=True)
    (tmp_path / "acl").write_text("topic #\nuser edgeaq\ntopic read #\ntopic edgeaq/daemons/#\n")
    return new_mosquitto(f"allow_anonymous true\npassword_file {tmp_path}/passwords\nacl_file {tmp_path}/acl")


def login(tmp_path, password):
    (tmp_path / "secret").write_text(f"{password}\n")
    return "username = 'edgeaq'\npassword_file = 'secret'\n"


def test_readings_pass_over_tls_with_a_client_certificate(tls_broker, new_daemon, tmp_path):
    new_daemon(write_config(tmp_path, tls_broker.url, broker="ca_file = 'ca.pem'\ncert_file = 'client.pem'"))
    context = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    context.load_cert_chain(tmp_path / "client.pem")
    with Peer(tls_broker, prepare=lambda client: client.tls_set_context(context)) as peer:
        for number in range(300):
            peer.send("sensors/roof", {"pm25": number})
        assert [answer["pm25"] for answer in peer.wait_for("edgeaq/roof/reading", 300)] == list(range(300))


def test_a_broker_with_an_unknown_certificate_is_refused(tls_broker, new_daemon, tmp_path):
    config = write_config(
        tmp_path, tls_broker.url, broker="ca_file = 'stranger.pem'\ncert_file = 'client.pem'"
    )
    assert "connected" not in new_daemon(config, until="CERTIFICATE_VERIFY_FAILED").log


def test_a_refused_login_is_told_without_the_password(guarded_broker, new_daemon, tmp_path, capsys):
    config = write_config(tmp_path, guarded_broker.url, broker=login(tmp_path, "swordfish"))
    daemon = new_daemon(config, until="the login is refused: Not authorized")
    assert main(["check", "--config", str(config)]) == 1
    report = capsys.readouterr().out
    assert "refused the login" in report
    assert "swordfish" not in daemon.log + report


def test_a_refused_publish_shows_in_health_and_in_check(guarded_broker, new_daemon, tmp_path, capsys):
    assert (
        main(
            [
                "check",
                "--config",
                str(write_config(tmp_path, guarded_broker.url, broker=login(tmp_path, "hunter2"))),
            ]
        )
        == 1
    )
    assert re.search("FAIL +publishing: .* Not authorized", capsys.readouterr().out)
    new_daemon(
        write_config(tmp_path, guarded_broker.url, broker=login(tmp_path, "hunter2") + "protocol = '5'")
    )
    with Peer(guarded_broker) as peer:
        peer.send("sensors/roof", {"pm25": 9})
        (fault,) = peer.wait_for("edgeaq/daemons/+/status", where=lambda status: status["faults"])[0][
            "faults"
        ]
    assert fault["flag"] == "publish_refused"


def test_a_refused_subscription_shows_in_the_log_and_in_health(new_daemon, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:  # Mosquitto's access file never refuses one
        daemon = new_daemon(write_config(tmp_path, f"mqtt://127.0.0.1:{server.getsockname()[1]}"), until="")
        with server.accept()[0] as connection:
            connection.settimeout(30)
            connection.recv(4096)
            connection.sendall(b"\x20\2\0\0")
            packet_id = connection.recv(4096)[2:4]
            connection.sendall(b"\x90\4" + packet_id + b"\x80\1")
            eventually(lambda: b"subscription_refused" in connection.recv(4096))
    assert "the subscription to sensors/+ is refused" in daemon.log


IN_A_NAMESPACE = """
import subprocess, sys, time
from pathlib import Path
from tests.processes import Daemon, Mosquitto, Peer, write_config

folder = Path(sys.argv[1])
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
trace = ["strace", "-D", "-f", "-e", "trace=connect,sendto,sendmsg", "-o", folder / "trace"]
unset = ["env", "--unset=ORT_DISABLE_TELEMETRY"]
with Mosquitto(folder / "broker") as broker, Peer(broker) as peer:
    config = write_config(folder, broker.url, source=f"calibration = '{sys.argv[2]}'")
    with Daemon(config, wrapper=unset + trace) as daemon:
        peer.send("sensors/roof", {"pm25": 9})
        peer.wait_for("edgeaq/roof/reading")
        time.sleep(12)  # onnxruntime's telemetry would call home after ten seconds
        daemon.stop()
print(broker.port)
"""


def test_the_daemon_contacts_only_its_broker(tmp_path, calibration_file):
    unshare = ["unshare", "--net"] if os.geteuid() == 0 else ["unshare", "--net", "--map-root-user"]
    if not (
        MOSQUITTO and all(map(shutil.which, ["strace", "ip"])) and subprocess.call([*unshare, "true"]) == 0
    ):
        pytest.skip("needs Mosquitto, strace, iproute2 and the right to make a network namespace")
    words = [*unshare, sys.executable, "-c", IN_A_NAMESPACE, tmp_path, calibration_file]
    port = subprocess.check_output(words, text=True).strip()
    addresses = set(re.findall(r"\{sa_family=AF_INET[^}]*}", (tmp_path / "trace").read_text()))
    assert addresses == {f'{{sa_family=AF_INET, sin_port=htons({port}), sin_addr=inet_addr("127.0.0.1")}}'}


def test_a_model_cannot_read_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Add(x, w)}'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1, np.float32), "w"))
    assert open_session(model.SerializeToString()).run(None, {"x": np.ones(1, np.float32)})[0] == 2
    onnx.save(model, "model.onnx", save_as_external_data=True, location="other", size_threshold=0)
    with pytest.raises(UserError, match="self-contained"):
        open_session((tmp_path / "model.onnx").read_bytes())


def test_a_repeating_log_line_is_limited_counted_and_kept_to_one_line():
    now = 0
    limit = RateLimit(lambda: now)
    records = [logging.makeLogRecord({"msg": "on %s", "args": ("a\n\x1b[2J",)}) for _ in range(101)]
    assert sum(map(limit.filter, records[:100])) == 10
    now = WINDOW + 1
    assert limit.filter(records[100])
    assert records[100].getMessage() == r"on a\n\x1b[2J (90 more such lines were left out)"
