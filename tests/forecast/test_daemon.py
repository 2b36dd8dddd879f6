from datetime import datetime

from edgeaq.times import HOUR, iso
from tests.forecast.stations import ZONE, at
from tests.processes import Peer, write_config

START = at("2026-04-19 18:00")


def test_a_daemon_with_no_model_forecasts_hours_and_days_with_the_outlook(
    new_mosquitto, new_daemon, tmp_path
):
    broker = new_mosquitto()
    new_daemon(write_config(tmp_path, broker.url, top="max_backlog = '9999d'", source="forecast = 'auto'"))
    days = [{"date": f"2026-04-2{day}", "wind_speed": 3, "pm25": 50} for day in (1, 2, 3)]
    with Peer(broker) as peer:
        peer.send("edgeaq/outlook", {"issued": "2026-04-20T19:00:00+08:00", "days": days})
        for step in range(27 * 6 + 2):
            peer.send("sensors/roof", {"time": iso(START + 600 * step, ZONE), "pm25": 30 + step % 7})
        *_, evening = peer.wait_for(
            "edgeaq/roof/forecast", where=lambda each: each["issued"] >= "2026-04-20T20"
        )
        *_, hourly = peer.wait_for("edgeaq/roof/hourly", where=lambda each: each["issued"] >= "2026-04-20T21")
    assert (evening["model"][:5], evening["outlook"], len(evening["days"])) == ("auto-", "used", 3)
    times = [datetime.fromisoformat(hour["time"]).timestamp() for hour in hourly["hours"]]
    assert times == [START + hour * HOUR for hour in range(27, 27 + 24)]
    assert all(hour["pm25_low"] < 33 < hour["pm25_high"] for hour in hourly["hours"])
