import io

import pandas as pd
import pytest

from edgeaq.cli import main
from trainer.tables import TableOptions, read_stations, read_table, read_units, write_csv


def test_convert_prints_the_tidy_table_and_says_how_it_read_it(save, capsys, caplog):
    path = save("Zeit;Staub;Temp (°F);Note\n31.03.2024 01:30;1,5;50;a\n31.03.2024 03:30;-999;41;b\n")
    assert main(["convert", str(path), "--timezone", "Europe/Berlin", "--column", "pm25=Staub"]) == 0
    assert capsys.readouterr().out == (
        "time,pm25,temperature\n2024-03-31T01:30:00+01:00,1.5,10\n2024-03-31T03:30:00+02:00,,5\n"
    )
    assert "temperature: 'Temp (°F)' in °F, converted to °C" in caplog.messages
    assert "not read: Note" in caplog.messages
    assert "dropped: cells of 'Staub' with the code -999: 1" in caplog.messages


@pytest.mark.parametrize(
    "content",
    [
        "time,pm25,pm25_cf1,pm25_a,pm25_b,temperature,pressure,precipitation,reference_pm25\n"
        "2024-03-01T00:00:00-05:00,0.30000000000000004,2,1,3,41,650,0.5,-1\n"
        "2024-03-01T00:00:10.250000-05:00,,2,1,3,42,650,0,\n",
        "time,pm25,precipitation\n"
        + "".join(f"2024-03-0{n}T00:00:00-05:00,{n - 1},0.5\n" for n in (1, 2, 3)),
    ],
    ids=["readings", "days"],
)
def test_its_own_output_reads_back_unchanged(save, capsys, content):
    assert main(["convert", str(save(content)), "--timezone", "America/New_York"]) == 0
    assert capsys.readouterr().out == content


def test_an_export_reads_without_its_calibrated_columns(read):
    table = read("time,station,pm25,calibrated_pm25,reference_pm25\n2024-03-01T10:00:00+08:00,roof,9,6,5\n")
    assert table.frame.to_dict("list") == {"pm25": [9], "reference_pm25": [5]}
    assert table.calibrated.to_dict("list") == {"pm25": [6]}


def test_an_export_gives_a_table_per_station_without_its_unusable_hours(save):
    export = (
        "time,station,pm25,calibrated_pm25,calibrated_pm25_low,reference_pm25,model,flags,completeness,usable\n"
        "2024-03-01T10:00:00+08:00,roof,9,6,4,5,a1,,1,true\n"
        "2024-03-01T11:00:00+08:00,roof,900,600,400,7,a1,stuck,1,false\n"
        "2024-03-01T10:00:00-05:00,'=yard,3,,,,,,1,true\n"
    )
    tables = read_stations([save(export)], TableOptions())
    assert {name: table.zone for name, table in tables.items()} == {"roof": "Etc/GMT-8", "=yard": "Etc/GMT+5"}
    assert tables["roof"].frame.fillna(0).to_dict("list") == {"pm25": [9, 0], "reference_pm25": [5, 7]}
    assert tables["roof"].calibrated["pm25"].fillna(0).tolist() == [6, 0]
    assert tables["=yard"].calibrated["pm25"].isna().all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--timezone", "Mars"], "unknown time zone"),
        (["--column", "dust"], "lacks an ="),
        (["--column", "dust=2"], "cannot set 'dust'"),
        (["--unit", "pm25=F"], "not a unit of pm25"),
        (["nowhere.csv"], "nowhere.csv: No such file"),
    ],
)
def test_a_mistaken_option_is_named(save, capsys, words, cause):
    assert main(["convert", str(save("time,pm25\n2024-03-01T10:00Z,1\n")), *words]) == 2
    assert cause in capsys.readouterr().err


def test_written_text_stays_text():
    times, out = pd.date_range("2024-03-01", periods=3, freq="h", tz="UTC"), io.StringIO()
    write_csv(pd.DataFrame({"flags": ["=1+1", 'a,"b"', None]}, times), "Asia/Kathmandu", out)
    assert out.getvalue().splitlines()[1:] == [
        "2024-03-01T05:45:00+05:45,'=1+1",
        '2024-03-01T06:45:00+05:45,"a,""b"""',
        "2024-03-01T07:45:00+05:45,",
    ]


@pytest.mark.parametrize(
    ("pattern", "zone"),
    [
        ("exports/airgradient/*", "Europe/London"),
        ("exports/purpleair_api/*", "Europe/London"),
        ("exports/sensor_community/*", "Europe/London"),
        ("exports/openaq_airnow/OpenAQ.csv", "Asia/Kolkata"),
        ("exports/openaq_airnow/AirNow.csv", "Asia/Kolkata"),
        ("exports/aqs_airnow_api/*", "America/New_York"),
        ("exports/epa_rtp_toucan/airnowtech*", "America/New_York"),
        ("exports/brazil_multisensor/BAM.csv", "America/Sao_Paulo"),
        ("daily/hangzhou_gbk.csv", "Asia/Shanghai"),
        ("daily/beijing*", "Asia/Shanghai"),
    ],
)
def test_real_exports_need_only_the_zone(real_data, pattern, zone):
    pm25 = read_table(sorted(real_data.glob(pattern)), TableOptions(zone)).frame["pm25"].dropna()
    assert len(pm25) >= 30
    assert pm25.between(-15, 980).all()
    assert 1 < pm25.mean() < 100


@pytest.mark.parametrize(
    ("sensor", "monitor", "options", "monitor_options"),
    [
        (
            "virginia_purpleair/159*",
            "virginia_purpleair/deq*",
            TableOptions(),
            TableOptions("Etc/GMT+5", ignore_offset=True),
        ),
        (
            "kampala_airqo/AQ*",
            "kampala_airqo/MUK*",
            TableOptions("Africa/Kampala", {"pm25": "field1"}),
            TableOptions("Africa/Kampala", {"pm25": "ConcHR"}),
        ),
    ],
)
def test_real_sensors_line_up_with_their_monitors(real_data, sensor, monitor, options, monitor_options):
    reference = read_table(list((real_data / "exports").glob(monitor)), monitor_options)
    for unit in read_units(list((real_data / "exports").glob(sensor)), options):
        ours, theirs = (table.frame["pm25"].resample("h").mean() for table in (unit, reference))
        assert ours.corr(theirs) > 0.92
