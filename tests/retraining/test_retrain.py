from datetime import datetime

import pandas as pd
import pytest
from joblib.externals.loky.process_executor import TerminatedWorkerError

from edgeaq.calibration.methods import load_calibration
from edgeaq.cli import main
from edgeaq.errors import UserError
from edgeaq.forecast import load_forecast
from tests.retraining.conftest import END, colocation, job, model_of, save, store
from trainer.forecast.study import prepare
from trainer.forecast.training import train_forecast
from trainer.retraining import running
from trainer.retraining.deployment import install
from trainer.retraining.trial import Trial
from trainer.simulation import ZONE, simulate
from trainer.tables import Table

OWN_MODELS = 'calibration = "{station}.onnx"'
SHARED_MODEL = 'calibration = "all.onnx"'


def test_a_beaten_model_is_replaced_once_by_one_that_has_not_seen_the_trial(retrain, roof, old_model):
    status, summary = retrain(job())
    assert (status, summary.splitlines()[-1]) == (0, "1 replaced")
    assert roof.with_name("roof.onnx.previous").read_bytes() == old_model
    assert datetime.fromisoformat(load_calibration(roof).card.period[1]) == END - pd.Timedelta("7D")
    assert "7 further days" in roof.with_suffix(".html").read_text()
    winner = roof.read_bytes()
    assert retrain(job())[1].endswith("1 kept\n")
    assert roof.read_bytes() == winner


def test_a_model_that_still_fits_is_kept(retrain, roof, old_model):
    save(colocation(drift=1), roof.with_suffix(".csv"))
    status, summary = retrain(job(more='method = "mlr"'))
    assert (status, summary.splitlines()[-1], roof.read_bytes()) == (0, "1 kept", old_model)


@pytest.mark.parametrize(
    ("challenger", "gains", "is_won"),
    [(9.0, [3, 2, -1, 4], True), (9.7, [1, 1, 1, 1], False), (5.0, [90, 1, -1, 1], False), (5.0, [9], False)],
)
def test_a_challenger_must_win_by_a_margin_and_not_by_one_episode(challenger, gains, is_won):
    assert Trial("RMSE", 10.0, challenger, gains).is_won == is_won


def test_hours_that_the_deployed_model_was_fitted_to_are_no_trial(retrain, roof):
    roof.write_bytes(model_of(colocation()[:-24]))
    status, summary = retrain(job())
    assert status == 0
    assert "24 hours that the deployed model has not seen" in summary


def test_a_dry_run_writes_nothing(retrain, roof, old_model):
    assert retrain(job(), "--dry-run")[1].endswith("1 better\n")
    assert (roof.read_bytes(), list(roof.parent.glob("roof.onnx.*"))) == (old_model, [])


def test_a_batch_of_files_is_fitted_to_a_monitors_own_export(retrain, roof):
    hours = colocation()
    save(hours.drop(columns="reference_pm25"), roof.with_name("roof.csv"))
    save(hours.drop(columns="reference_pm25") * [1.02, 1, 1], roof.with_name("roof2.csv"))
    save(hours[["reference_pm25"]].set_axis(["BAM"], axis=1), roof.with_name("monitor.csv"))
    more = 'reference = "monitor.csv"\noptions = "--reference-column pm25=BAM"'
    assert retrain(job(more=more))[1].endswith("1 replaced\n")


def test_stored_stations_need_no_settings_and_fail_alone(retrain, tmp_path, old_model):
    for station, hours in {"a": colocation(), "b": colocation(), "young": colocation()[:50]}.items():
        store(tmp_path, station, hours)
    store(tmp_path, "no monitor", colocation().drop(columns="reference_pm25"))
    (tmp_path / "a.onnx").write_bytes(b"damaged")
    (tmp_path / "b.onnx").write_bytes(old_model)
    status, summary = retrain("", "--workers", "2", source=OWN_MODELS)
    assert (status, summary.splitlines()[-1]) == (1, "1 failed, 1 replaced, 1 waiting")
    assert (tmp_path / "a.onnx").read_bytes() == b"damaged"


def test_a_station_gets_its_first_model_if_that_beats_the_raw_sensor(retrain, tmp_path):
    store(tmp_path, "../new", colocation())
    job_for_each = '[[retrain.job]]\nmodel = "{station}.onnx"\nmethod = "mlr"'
    assert "a first model, against the raw sensor" in retrain(job_for_each, source=OWN_MODELS)[1]
    (model,) = tmp_path.glob("*.onnx")
    assert load_calibration(model).card.method == "mlr"


def test_one_sensor_does_not_recalibrate_a_fleet_unasked(retrain, tmp_path, old_model):
    store(tmp_path, "a", colocation())
    for station in "bc":
        store(tmp_path, station, colocation().drop(columns="reference_pm25"))
    (tmp_path / "all.onnx").write_bytes(old_model)
    assert "only 1 of its 3 stations have a reference" in retrain(source=SHARED_MODEL)[1]
    asked = '[[retrain.job]]\nmodel = "all.onnx"\nstations = ["a"]'
    assert retrain(asked, source=SHARED_MODEL)[1].endswith("1 replaced\n")


def test_stations_that_share_a_model_are_each_judged_by_their_own_monitor(retrain, tmp_path, old_model):
    store(tmp_path, "a", colocation(seed=1))
    store(tmp_path, "b", colocation(seed=2))
    (tmp_path / "all.onnx").write_bytes(old_model)
    assert retrain(source=SHARED_MODEL)[1].endswith("1 replaced\n")
    assert load_calibration(tmp_path / "all.onnx").card.scores["r2"] > 0.6


@pytest.mark.parametrize(("is_blended", "result"), [(False, "1 replaced"), (True, "1 kept")])
def test_a_forecast_is_replaced_only_for_a_clear_gain(retrain, tmp_path, monkeypatch, is_blended, result):
    """The air has changed. That spoils a model which stands alone, but hardly one that `auto` outweighs."""
    history = simulate(330, END, drift_per_year=0).history[["pm25"]].tz_convert("UTC")
    before, since = history[: 100 * 24] * 5, history[100 * 24 :]
    model = tmp_path / "city.onnx"
    with monkeypatch.context() as patch:
        if not is_blended:
            patch.setattr("trainer.forecast.networks.EQUAL_DAYS", 0)
        model.write_bytes(train_forecast(prepare(Table(before, zone=ZONE), "cn-2026")).content)
    save(since[: 100 * 24], tmp_path / "city.csv")
    store(tmp_path, "city", since[100 * 24 :] * 3, calibrated=since["pm25"][100 * 24 :])
    summary = retrain(job("city", 'stations = "city"'))[1]
    assert "RPS" in summary
    assert summary.endswith(f"{result}\n")
    assert datetime.fromisoformat(load_forecast(model).card.period[1]) < END - pd.Timedelta("70D")


def test_rollback_brings_back_the_model_and_holds_off_retraining(retrain, roof, old_model, capsys):
    retrain(job())
    assert main(["rollback", str(roof)]) == 0
    assert (roof.read_bytes(), roof.with_suffix(".html").exists()) == (old_model, False)
    assert "delete roof.onnx.rejected to resume" in retrain(job())[1]
    assert main(["rollback", str(roof)]) == 2
    assert "no earlier model" in capsys.readouterr().err
    roof.with_name("roof.onnx.rejected").unlink()
    assert retrain(job())[1].endswith("1 replaced\n")


def test_rollback_goes_back_several_generations_and_destroys_none(roof, old_model, capsys):
    newer = [model_of(colocation()[: days * 24]) for days in (6, 7, 8)]
    for number, content in enumerate(newer):
        install(roof, [b"page %d" % number, b"{}", content], roof.read_bytes())
    assert (main(["rollback", str(roof), "--steps", "4"]), roof.read_bytes()) == (2, newer[2])
    assert "by 3 at the most" in capsys.readouterr().err
    assert main(["rollback", str(roof), "--steps", "2"]) == 0
    assert (roof.read_bytes(), roof.with_suffix(".html").read_bytes()) == (newer[0], b"page 0")
    assert (main(["rollback", str(roof)]), roof.read_bytes()) == (0, old_model)
    assert [path.read_bytes() for path in sorted(roof.parent.glob("roof.onnx.*"))] == newer


def test_rollback_of_a_config_undoes_its_latest_run_and_no_other(retrain, tmp_path, old_model):
    models = [tmp_path / f"{name}.onnx" for name in "abc"]
    for model in models:
        model.write_bytes(old_model)
        save(colocation(), model.with_suffix(".csv"))
    jobs = [job(name, 'method = "mlr"') for name in "abc"]
    retrain(jobs[0])
    assert retrain("".join(jobs))[1].endswith("1 kept, 2 replaced\n")
    words = ["rollback", "--config", str(tmp_path / "edgeaq.toml")]
    assert (main(words), [model.read_bytes() == old_model for model in models]) == (0, [False, True, True])
    assert (main(words), models[0].read_bytes(), main(words)) == (0, old_model, 2)


def test_a_damaged_earlier_model_is_not_brought_back(roof, old_model):
    roof.with_name("roof.onnx.previous").write_bytes(old_model[:100])
    assert (main(["rollback", str(roof)]), roof.read_bytes()) == (2, old_model)


def test_a_model_that_was_changed_during_the_trial_is_left_alone(roof, old_model):
    with pytest.raises(UserError, match="changed during the trial"):
        install(roof, [b"page", b"figures", b"winner"], beaten=b"what was there")
    assert roof.read_bytes() == old_model


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ("[retrain]\nwindow_days = 1", "retrain.window_days"),
        ('[[retrain.job]]\nmodel = "a.onnx"', "retrain.job[1]: needs stations or files"),
        (job(more='options = "--colour red"'), "unrecognized arguments: --colour"),
        (job() + job(), "two jobs would write"),
    ],
)
def test_a_mistake_in_the_config_stops_everything(retrain, tables, cause):
    status, message = retrain(tables)
    assert (status, cause in message) == (2, True)


def test_nothing_to_do_is_no_failure(retrain):
    assert retrain() == (0, "")


def test_a_worker_that_dies_does_not_stop_the_later_jobs(retrain, roof, monkeypatch):
    def dies_on_the_first(data, started):
        if data.job.model.name == "a.onnx":
            raise TerminatedWorkerError
        return running.Outcome(data.job.model, "kept")

    monkeypatch.setattr(running, "run_trial", dies_on_the_first)
    jobs = [f'[[retrain.job]]\nmodel = "{name}.onnx"\nfiles = "roof.csv"\n' for name in "abc"]
    status, summary = retrain("".join(jobs))
    assert (status, summary.splitlines()[-1]) == (1, "1 failed, 2 kept")


def test_a_dask_cluster_fits_the_same_model(retrain, roof, old_model):
    distributed = pytest.importorskip("distributed")
    retrain(job())
    alone = roof.read_bytes()
    roof.write_bytes(old_model)
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        scheduler_port=0,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster:
        assert retrain(job(), "--dask", cluster.scheduler_address)[1].endswith("1 replaced\n")
        assert cluster.scheduler.n_tasks > 0
    assert roof.read_bytes() == alone
