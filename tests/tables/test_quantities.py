import numpy as np
import pytest

from edgeaq.errors import UserError
from tests.tables.conftest import first_row, hourly, utc
from trainer.tables.vocabulary import meaning_of


@pytest.mark.parametrize(
    ("quantity", "headers"),
    [
        ("pm25", ["PM2.5", "pm2_5", "PM 2,5", "MP2.5 BAM", "pm02", "PM₂.₅", "PM2.5浓度", "细颗粒物"]),
        ("pm25", ["PM<sub>2.5</sub> particulate matter (Hourly measured)", "sensor.roof_pm2_5"]),
        ("pm25", ["Acceptable PM2.5 AQI & Speciation Mass", "pm2.5_10minute", "PM2.5_ATM_ug/m3"]),
        ("pm1", ["PM1", "pm1.0", "pm1_0_atm", "pm01"]),
        ("pm10", ["PM10", "pm10.0_cf_1", "PM10 Total 0-10um STP"]),
        ("no2", ["Nitrogen dioxide (NO2)", "No2", "二氧化氮"]),
        ("temperature", ["tempC", "current_temp_f", "AT(C)", "平均气温(℃)", "Temperature (BME280)"]),
        ("humidity", ["RH(%)", "relativehumidity", "avgrh", "相对湿度", "Relative Humidity "]),
        ("wind_speed", ["Wind Speed - Resultant", "WS(m/s)", "windSpeed"]),
    ],
)
def test_headers_name_their_quantity(quantity, headers):
    assert [meaning_of(header).quantity for header in headers] == [quantity] * len(headers)


@pytest.mark.parametrize(
    "header",
    [
        "pm2.5_aqi",
        "PM2.5 max",
        "calibrated_pm25",
        "pm25_low",
        "pm02Count",
        "PM2.5_24h",
        "CO2",
        "NO",
        "cpu_temp",
        "wind direction",
        "pressure_sealevel",
        "Pressure (psi)",
        "absolute humidity",
        "NO2 (mV)",
        "FRH(%)",
        "created_at",
        "Humidity (g/m3)",
    ],
)
def test_a_header_that_only_mentions_a_quantity_is_not_read(header):
    assert meaning_of(header) is None


def test_units_in_headers_and_cells_are_converted(read):
    table = read(
        hourly("PM2.5 [mg/m3],CO (ppm),NO2_ppb,temp,BP(mmHg),Wind (km/h)", "0.012,1,10,50 °F,750,36")
    )
    assert first_row(table) == {
        "pm25": 12, "co": 1.146, "no2": 18.82, "temperature": 10, "pressure": 999.92, "wind_speed": 10,
    }  # fmt: skip


def test_a_unit_that_the_values_prove_needs_no_option(read):
    table = read(hourly("pm25,temp,pressure", "5,283.15,99999", "5,283.15,99990"))
    assert first_row(table) == {"pm25": 5, "temperature": 10, "pressure": 999.99}


@pytest.mark.parametrize(
    ("name", "cell", "unit", "value"),
    [
        ("temperature", "68", "F", 20),
        ("humidity", "0.45", "fraction", 45),
        ("co", "800", "ug/m3", 0.8),
        ("o3", "0.03", "ppm", 58.9),
        ("pressure", "750", "mmHg", 999.92),
    ],
)
def test_a_doubtful_unit_is_asked_for(read, name, cell, unit, value):
    content = hourly(f"pm25,{name}", f"5,{cell}")
    with pytest.raises(UserError, match=f"line 2 has '{cell}' .* --unit {name}={unit}$"):
        read(content)
    assert first_row(read(content, unit={name: unit})) == {"pm25": 5, name: value}


def test_an_index_is_never_taken_for_a_concentration(read):
    with pytest.raises(UserError, match="is an index"):
        read(hourly("PM2.5 AQI,rh", "55,50"))
    with pytest.raises(UserError, match="holds an index"):
        read(hourly("US AQI", "55"), column={"pm25": "US AQI"})
    with pytest.raises(UserError, match="these are indices"):
        read(hourly("pm25,pm10", "150,60", "120,51"))


def test_raw_pm25_is_preferred_and_equal_rivals_are_asked_about(read):
    assert first_row(read(hourly("PM2.5 corrected,PM2.5 raw", "3,5"))) == {"pm25": 5}
    with pytest.raises(UserError, match="--column pm25=pm25_roof"):
        read(hourly("pm25_roof,pm25_bam", "3,5"))
    named = read(hourly("pm25_roof,pm25_bam", "3,5"), column={"reference_pm25": "pm25_bam"})
    assert first_row(named) == {"pm25": 3, "reference_pm25": 5}


def test_a_column_that_is_not_there_is_refused(read):
    with pytest.raises(UserError, match="names no column; there are time, pm25"):
        read(hourly("pm25", "1"), column={"humidity": "wet"})


def test_codes_and_flags_become_gaps_and_are_counted(read):
    table = read(hourly("pm25", "-1.5", "-999", "985", "Calib", "<2", "n/a", "inf", "777"), missing=[777])
    assert table.frame["pm25"].dropna().tolist() == [-1.5]
    assert sum(table.dropped.values()) == 6


def test_real_smoke_may_pass_through_a_monitors_error_code(read):
    assert read(hourly("pm25", "900", "985", "1100")).frame["pm25"].notna().all()


def test_thousands_and_decimals_are_never_guessed(read):
    assert first_row(read(hourly("pm25,pressure", '1.5,"1,013"'))) == {"pm25": 1.5, "pressure": 1013}
    with pytest.raises(UserError, match=r"line 2 has '1,234'.*--decimal comma"):
        read(hourly("pm25", '"1,234"'))
    assert first_row(read(hourly("pm25", '"1,234"'), decimal="comma")) == {"pm25": 1.234}


def test_humidity_comes_from_the_dew_point(read):
    assert read(hourly("pm25,TEMP,DEWP", "5,20,10")).frame["humidity"].iloc[0] == pytest.approx(52.5, abs=0.1)


def test_a_rain_counter_is_not_taken_for_a_rate(read):
    totals = [80, 81, 81, 83, 84, 86, 87, 88, 90, 0, 90, 91]
    content = hourly("pm25,precipitation", *(f"5,{total}" for total in totals))
    table = read(content)
    assert "precipitation" not in table.frame
    assert any("--unit precipitation=counter" in note for note in table.notes)
    rates = read(content, unit={"precipitation": "counter"}).frame["precipitation"]
    np.testing.assert_array_equal(rates, [np.nan, 1, 0, 2, 1, 2, 1, 1, 2, np.nan, np.nan, 1])


def test_a_daily_table_has_zero_for_a_gap_and_rain_by_the_day(read):
    frame = read("日期,PM2.5,O3_8h,降水量\n2024-03-01,0,80,12\n2024-03-02,30,90,0\n").frame
    np.testing.assert_array_equal(frame[["pm25", "o3", "precipitation"]], [[np.nan, 80, 0.5], [30, 90, 0]])


EXPORTS = {
    "PurpleAir download": (
        "time_stamp,temperature,pm2.5_cf_1\n2024-03-01T10:00:00Z,32,9",
        {"pm25": 9, "pm25_cf1": 9, "temperature": 0},
        "cf1",
    ),
    "PurpleAir card": (
        "UTCDateTime,current_temp_f,pm2_5_cf_1,pm2_5_atm,pm2.5_aqi_atm,pm2_5_cf_1_b,pm2_5_atm_b\n"
        "2024/03/01T10:00:00z,50,60,40,112,66,44",
        {"pm25": 42, "pm25_cf1": 63, "pm25_a": 40, "pm25_b": 44, "temperature": 10},
        "atmospheric",
    ),
    "sensor.community": (
        "sensor_id;sensor_type;location;lat;lon;timestamp;P1;P2;P0\n"
        "1;PMS5003;2;1.0;1.0;2024-03-01T10:00:00;9;7;5",
        {"pm25": 7, "pm1": 5, "pm10": 9},
        None,
    ),
    "OpenAQ": (
        "location_id,location_name,parameter,value,unit,datetimeUtc\n"
        "1,A,pm25,7,µg/m³,2024-03-01T11:00:00Z\n1,A,o3,0.03,ppm,2024-03-01T11:00:00Z\n"
        "1,A,temperature,50,f,2024-03-01T11:00:00Z\n1,A,um003,900,particles/cm³,2024-03-01T11:00:00Z",
        {"pm25": 7, "o3": 58.9, "temperature": 10},
        None,
    ),
    "AQS": (
        "Site Num,Parameter Code,POC,Date Local,Time Local,Date GMT,Time GMT,Sample Measurement,"
        "Units of Measure,Parameter Name\n"
        "21,88101,3,2024-03-01,05:00,2024-03-01,10:00,7,Micrograms/cubic meter (LC),"
        "PM2.5 - Local Conditions\n"
        "21,62101,1,2024-03-01,05:00,2024-03-01,10:00,50,Degrees Fahrenheit,Outdoor Temperature",
        {"pm25": 7, "temperature": 10},
        None,
    ),
    "AirNow": (
        "Site,Parameter,Date (LT),NowCast Conc.,AQI,Raw Conc.,Conc. Unit,QC Name\n"
        "A,PM2.5 - Principal,2024-03-01 11:00 AM,9,50,4,UG/M3,Invalid\n"
        "A,PM2.5 - Principal,2024-03-01 12:00 PM,9,50,7,UG/M3,Valid",
        {"pm25": 7},
        None,
    ),
    "AirNow API": (
        "UTC,Parameter,Unit,Value,RawConcentration,AQI\n2024-03-01T10:00,PM2.5,UG/M3,9,7,50",
        {"pm25": 7},
        None,
    ),
    "airrohr": (
        "Time;P1;P2;SDS_P1;SDS_P2;Temp;BME280_temperature\n2024/03/01 11:00:00;;;9;7;;5",
        {"pm25": 7, "pm10": 9, "temperature": 5},
        None,
    ),
    "Home Assistant": (
        "entity_id,state,last_changed\nsensor.roof_humidity,60,2024-03-01T09:57:00.000Z\n"
        "sensor.roof_pm2_5,7,2024-03-01T10:00:00.000Z\nsensor.roof_pm2_5,unavailable,2024-03-01T10:01:00.000Z",
        {"pm25": 7, "humidity": 60},
        None,
    ),
    "InfluxDB": (
        "#group,false,false,true,false,false,true,true\n#datatype,string,long,dateTime,dateTime,double,string,string\n"
        "#default,_result,,,,,,\n,result,table,_start,_time,_value,_field,_measurement\n"
        ",,0,2024-01-01T00:00:00Z,2024-03-01T10:00:00Z,7,pm25,air",
        {"pm25": 7},
        None,
    ),
}


@pytest.mark.parametrize("exporter", EXPORTS)
def test_known_exports_need_only_the_zone(read, exporter):
    content, values, basis = EXPORTS[exporter]
    table = read(content, timezone="Europe/Berlin")
    assert (utc(table)[0], first_row(table), table.basis) == ("2024-03-01 10:00", values, basis)


def test_a_beta_monitors_hour_is_moved_to_its_start_and_its_alarms_are_dropped(read):
    content = hourly("ConcRT(ug/m3),ConcHR(ug/m3),Status", "+00009.0,+00007.0,0", "+00009.0,+01200.0,384")
    with pytest.raises(UserError, match="--column 'pm25=ConcHR"):
        read(content)
    table = read(content, column={"pm25": "ConcHR"})
    assert (utc(table)[0], table.frame["pm25"].dropna().tolist()) == ("2024-02-29 23:00", [7])


def test_a_table_with_a_column_per_site_is_read_by_naming_one(read):
    content = (
        "date,hour,type,North,South\n20240301,0,PM2.5,7,9\n20240301,0,PM2.5_24h,1,1\n20240301,0,AQI,3,3\n"
    )
    with pytest.raises(UserError, match="--column value=COLUMN"):
        read(content)
    assert first_row(read(content, column={"value": "South"})) == {"pm25": 9}
