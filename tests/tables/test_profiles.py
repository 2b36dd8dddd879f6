"""Each file follows its source's layout, with made-up values. Its hour starts at 10:00 UTC in July."""

import pytest

from edgeaq.errors import UserError
from tests.tables.conftest import first_row, utc

FILES = {
    "AirVisual Pro": "Date;Time;Timestamp;PM2_5(ug/m3);AQI(US)\n2024/07/01;12:00:00;1719835200;7.0;29",
    "AirNow HourlyAQObs": "AQSID,GMTOffset,ValidDate,ValidTime,OZONE_Measured,PM25_Measured,PM25,PM25_Unit,"
    "OZONE\n060010099,-8,07/01/2024,10:00,0,1,7,UG/M3,",
    "AirNow HourlyData": "07/01/24|10:00|060010099|Park|-8|PM2.5|UG/M3|7|Air District",
    "EEA": "Samplingpoint,Pollutant,Start,End,Value,Unit,AggType,Validity\n"
    "AT/SPO.1,6001,2024-07-01 11:00,2024-07-01 12:00,7,ug.m-3,hour,1",
    "UK-AIR": "Data supplied by UK-AIR on 14/8/2024\nAll Data GMT hour ending\n,,Park\n"
    "Date,time,PM<sub>2.5</sub> particulate matter (Hourly measured),status,unit\n01/07/2024,11:00,7,R,ugm-3",
    "London Air": "Site,Species,ReadingDateTime,Value,Units\nZZ1,PM2.5,01/07/2024 10:00,7,ug m-3",
    "GIOŚ": "Nr,1\nKod stacji,XxPark\nWskaźnik,PM2.5\nJednostka,ug/m3\n2024-07-01 12:00:00,7",
    "NABEL": "Station: Park\nMEZ/CET\nQuelle: NABEL\nDatum/Zeit;PM2.5 [ug/m3]\n01.07.2024 12:00;7",
    "CPCB": "CENTRAL POLLUTION CONTROL BOARD\nFrom Date,To Date,PM2.5\n01-07-2024 12:00,01-07-2024 13:00,7",
    "Madavi": "Time;durP2;P2;SDS_P2;Humidity;Min_cycle\n2024/07/01 10:00:00;900;40;7;-1;80",
    "Hong Kong's agency": "DATE,HOUR,STATION,CO,FSP\n2024-07-01,13,CENTRAL,60,7",
    "Taiwan's agency": "日期,測站,測項,value\n2024/7/1 12:00,範例,PM2.5,7",
    "AirKorea": "측정소명,측정일시,PM25\n가람구,2024070112,7",
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("case", [str, str.upper])
def test_a_known_source_is_named_and_needs_only_the_zone(read, name, case):
    table = read(case(FILES[name]), timezone="Europe/Berlin")
    assert (utc(table), first_row(table), table.zone) == (["2024-07-01 10:00"], {"pm25": 7}, "Europe/Berlin")
    assert table.notes[0] == f"profile: {name}"


def test_the_user_overrules_a_profile(read):
    table = read(FILES["UK-AIR"], timezone="Europe/Berlin", clock="UTC+3", hour_ending=False)
    assert utc(table) == ["2024-07-01 08:00"]


@pytest.mark.parametrize(
    ("zone", "hour", "first"), [("America/Santiago", 4, "02 04"), ("Asia/Bangkok", 17, "02 17")]
)
def test_openaq_stamps_a_days_sample_with_its_end_and_names_the_zone(read, zone, hour, first):
    rows = "".join(f"1,pm25,7,2024-07-0{day}T{hour:02}:00:00Z,{zone}\n" for day in (3, 6, 9))
    table = read(f"location_id,parameter,value,datetimeUtc,timezone\n{rows}", timezone=None)
    assert (table.daily, table.zone, utc(table)[0]) == (True, zone, f"2024-07-{first}:00")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("date, pm25\n4/13/2022, 98\n4/14/2022, 132\n", "aqicn.org, which holds indices"),
        ("date,pm25,o3\n2022/4/1,98,\n2022/4/2,132,20\n", "aqicn.org, which holds indices"),
        ("Daily AQI values\ndate,PM2.5\n2022-04-01,98\n", "may be indices"),
        ("date,AQI,PM2.5\n2022-04-01,98,98\n2022-04-02,132,132\n", "mostly equals 'AQI'"),
        ("date,parameter,value,unit\n2022-04-01,pm25,98,AQI\n", "which is an index"),
        ("sensor_type;lat;timestamp;P1;P2\nPPD42NS;1;2024-07-01T10:00:00;200;160\n", "particle counts"),
        (
            "lat;timestamp;P1;durP1;ratioP1;P2;durP2;ratioP2\n1;2024-07-01T10:00;9;9;1;8;8;1\n",
            "particle counts",
        ),
        ("time,PM2.5 (#/L)\n2024-07-01 10:00,900\n", "is a particle count"),
        ("time,PM2.5\n,particles/0.1L\n2024-07-01 10:00,900\n", "is a particle count"),
        ("time,PM25_measured\n2024-07-01 10:00,1\n", "no usable numbers"),
        ("time,PM2.5 max\n2024-07-01 10:00,9\n", "--column pm25=COLUMN"),
    ],
)
def test_what_is_no_concentration_is_not_read_as_one(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("date,pm25\n2022-04-01,98\n", {}),
        ("date, pm25\n2022/4/1, 98.0\n2022/4/2, 13.2\n", {}),
        ("date, pm25\n2022/4/1, 98\n", {"unit": {"pm25": "ug/m3"}}),
        ("AQI report\ndate,AQI,PM2.5 (µg/m³)\n2022-04-01,173,98\n", {}),
        ("date,PM2.5 #2,O3_measured\n2022-04-01,98,0\n", {}),
    ],
)
def test_whole_numbers_alone_are_no_sign_of_an_index(read, content, options):
    assert first_row(read(content, **options)) == {"pm25": 98}


def test_minus_one_is_a_code_only_where_it_stands_alone(read):
    def values(*cells):
        rows = "".join(f"2024-07-01 1{n}:00,{cell}\n" for n, cell in enumerate(cells))
        return read(f"time,pm25\n{rows}").frame["pm25"].dropna().tolist()

    assert values(12.5, -1, 14) == [12.5, 14]
    assert values(2, 0, -1) == [2, 0, -1]


def test_a_text_in_another_encoding_is_refused_with_the_option_that_reads_it(read):
    content = "일시,초미세먼지(㎍/㎥)\n2024-07-01 10:00,7\n".encode("cp949")
    with pytest.raises(UserError, match="--encoding"):
        read(content)
    assert first_row(read(content, encoding="cp949")) == {"pm25": 7}
    with pytest.raises(UserError, match="--encoding klingon does not fit"):
        read(content, encoding="klingon")
