import time

import pandas as pd
import pytest

from edgeaq.cli import main
from tests.processes import Peer, stamp, write_config
from tests.providers.networks import Site, uba
from tests.providers.service import serving
from trainer.simulation import simulate


def test_a_station_with_a_history_is_calibrated_at_once_and_stays_so(broker, new_daemon, tmp_path):
    simulation = simulate(5, pd.Timestamp.now("UTC"))
    air = {int(start.timestamp()): value for start, value in simulation.reference.pm25.items()}
    hours = simulation.station.resample("h").mean()

    def answer(peer):
        count = len(peer.payloads("edgeaq/roof/reading"))
        peer.send("sensors/roof", {"time": stamp(time.time()), "pm25": 70.0, "humidity": 55.0})
        return peer.wait_for("edgeaq/roof/reading", count + 1)[-1]

    with serving(uba([Site(7, 2, air)])) as service, Peer(broker) as peer:
        table = f"[monitors]\nprovider = 'uba'\nurl = '{service.url}'"
        config = write_config(tmp_path, broker.url, "latitude = 52.5\nlongitude = 13.4", tables=table)
        daemon = new_daemon(config)
        for start, row in hours.iterrows():
            peer.send("sensors/roof", {"time": start.isoformat(), **row})
        peer.wait_for("edgeaq/roof/reading", len(hours))
        assert answer(peer)["model"] is None
        daemon.stop()
        daemon = new_daemon(config)

        assert main(["monitors", "--config", str(config)]) == 0
        health = peer.wait_for("edgeaq/roof/health", where=lambda each: each["calibration"]["gain"])[-1]
        (monitor,) = health["calibration"]["monitors"]
        assert (monitor["id"], monitor["distance_km"], monitor["weight"]) == ("uba-7", 2, 1)
        assert health["calibration"]["hours"] >= len(hours) - 2
        reading = answer(peer)
        assert (reading["model"], reading["flags"]) == ("auto", ["monitors"])
        assert reading["pm25_low"] < reading["pm25"] == pytest.approx(70 / 1.25 / 1.15, rel=0.15)

        daemon.stop()
        peer.send("edgeaq/monitors/uba-7", b"", retain=True).wait_for_publish()
        new_daemon(config)
        assert answer(peer)["pm25"] == pytest.approx(reading["pm25"], rel=0.02)
