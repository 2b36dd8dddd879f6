from edgeaq.calibration.methods import load_calibration
from edgeaq.cli import main
from edgeaq.storage.archive import stored_hours
from tests.processes import Peer, eventually, write_config
from tests.retraining.conftest import colocation
from trainer.metrics import rmse

READING = "edgeaq/roof/reading"


def test_a_sensor_drifts_the_job_retrains_the_daemon_swaps_and_the_error_falls(
    tmp_path, new_mosquitto, new_daemon, old_model
):
    broker, model, hours = new_mosquitto(), tmp_path / "roof.onnx", colocation()
    model.write_bytes(old_model)
    config = write_config(
        tmp_path,
        broker.url,
        top='max_backlog = "unlimited"',
        source='calibration = "{station}.onnx"',
        tables='[station.roof]\nreference_topic = "monitor"\nfollow = false',
    )
    daemon = new_daemon(config)

    def serve(peer, stretch):
        """The models that answered these hours, and their error."""
        earlier = len(peer.payloads(READING))
        for time, values in stretch.to_dict("index").items():
            reference = values.pop("reference_pm25")
            peer.send("sensors/roof", {"time": time.isoformat(), **values})
            peer.send("monitor", {"time": time.isoformat(), "pm25": reference})
        answers = peer.wait_for(READING, earlier + len(stretch))[earlier:]
        error = rmse(stretch["reference_pm25"], [answer["pm25"] for answer in answers])
        return {answer["model"] for answer in answers}, error

    with Peer(broker, READING) as peer:
        serve(peer, hours[14 * 24 : -96])
        old_names, old_error = serve(peer, hours[-96:-48])
        eventually(lambda: len(list(stored_hours(tmp_path / "state", "roof"))) >= 27 * 24)
        assert main(["retrain", "--config", str(config)]) == 0
        new_name = load_calibration(model).name
        eventually(lambda: new_name in daemon.log)
        new_names, new_error = serve(peer, hours[-48:])

    assert new_names == {new_name} != old_names
    assert new_error < old_error / 2
