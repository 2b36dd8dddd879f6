import pandas as pd
import pytest

from edgeaq.errors import UserError
from tests.calibration.stations import colocation
from trainer.frames import apply, read, score, train
from trainer.simulation import ZONE


@pytest.fixture(scope="module")
def frame():
    return colocation(days=16).tz_convert(ZONE).round(2)


@pytest.fixture(scope="module")
def model(frame):
    return train(frame[:240], method="mlr")


def test_files_are_read_onto_the_local_clock_with_the_monitor_beside_them(frame, tmp_path):
    frame.drop(columns="reference_pm25").tz_localize(None).to_csv(tmp_path / "station.csv")
    frame.reference_pm25.rename("PM2.5").to_csv(tmp_path / "monitor.csv")
    got = read(tmp_path / "station.csv", reference=tmp_path / "monitor.csv", timezone=ZONE)
    pd.testing.assert_frame_equal(got, frame, check_like=True, check_freq=False, check_index_type=False)


def test_any_layout_of_the_same_data_gives_the_same_model(frame, model):
    naive = frame[:240].tz_localize(None).reset_index().sample(frac=1, random_state=0).assign(note="x")
    assert train(naive, method="mlr", timezone=ZONE).content == model.content


def test_each_row_gets_its_own_answer_whatever_the_order_and_station(frame, model, tmp_path):
    stations = {"a": frame, "b": frame.assign(pm25=frame.pm25 * 2)}
    mixed = pd.concat(stations, names=["station"]).reset_index().sample(frac=1, random_state=0)
    model.save(tmp_path / "m.onnx")
    result = apply(tmp_path / "m.onnx", mixed)
    assert result.index.equals(mixed.index)
    assert result.sort_index().pm25.tolist() == [
        v for own in stations.values() for v in apply(model, own).pm25
    ]


def test_a_multiindex_and_times_as_text_serve_as_well(frame, model):
    expected = apply(model, frame).pm25.tolist()
    assert apply(model, pd.concat({"a": frame}, names=["station"])).pm25.tolist() == expected
    zones = ["Europe/Berlin", ZONE] * (len(frame) // 2)
    texts = [time.tz_convert(zone).isoformat() for time, zone in zip(frame.index, zones, strict=True)]
    assert apply(model, frame.reset_index().assign(time=texts)).pm25.tolist() == expected


def test_a_new_installation_is_a_unit_of_its_own(frame, model):
    swapped = frame.assign(installation=[1] * 100 + [2] * (len(frame) - 100))
    assert apply(model, swapped)[100:].equals(apply(model, frame[100:]))
    assert (
        train(swapped, method="mlr").content
        == train(
            swapped.assign(station=swapped.installation).drop(columns="installation"), method="mlr"
        ).content
    )


def test_a_model_is_scored_on_the_later_hours(frame, model):
    result = score(model, frame)
    assert len(result.scores.hours) == len(frame) - 240
    assert result.scores.rmse() < result.scores.rmse("raw") / 2


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda frame: frame.reset_index(drop=True), "needs a time"),
        (lambda frame: frame[:0], "needs a time"),
        (lambda frame: frame.reset_index().assign(time="4 May"), "ISO 8601"),
        (lambda frame: frame.pm25, "must be a DataFrame"),
        (lambda frame: pd.concat([frame, frame.pm25], axis=1), "more than one column pm25"),
        (lambda frame: frame.tz_localize(None), "have no zone"),
        (lambda frame: frame.tz_convert("UTC"), "where the station is"),
        (lambda frame: frame.assign(pm25="high"), "does not hold numbers"),
        (lambda frame: frame.rename(columns={"pm25": "PM2.5"}), "no column pm25"),
        (lambda frame: frame.drop(columns="reference_pm25"), "no column reference_pm25"),
    ],
)
def test_what_is_lacking_is_named(frame, spoil, complaint):
    with pytest.raises(UserError, match=complaint):
        train(spoil(frame))
