import pytest

from edgeaq.errors import UserError
from tests.tables.conftest import first_row, hourly, utc
from trainer.tables import SeveralStations, TableOptions, read_stations, read_units


def block(title, header, value, hours=4):
    return f"{title}\n" + hourly(header, *[value] * hours)


@pytest.mark.parametrize(
    "title",
    [
        "{}",
        "\nStation: {}",
        "Report\nSite,{}\nFrom,2024-03-01",
        "# {}\n",
        ",{},\nExported 2024-04-0{n} 10:00",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_block_per_station(read, save, title, newline):
    content = block(title.format("Lake Side", n=1), "pm25", 1) + block(
        title.format("Hill", n=2), "rh,pm25", "50,2", 9
    )
    content = content.replace("\n", newline)
    with pytest.raises(SeveralStations, match=r"--station 'Lake Side'$"):
        read(content)
    assert read(content, station=["Lake Side"]).frame.to_dict("list") == {"pm25": [1] * 4}
    assert first_row(read(content, station=["Hill"])) == {"pm25": 2, "humidity": 50}
    assert list(read_stations([save(content)], TableOptions("UTC"))) == ["Lake Side", "Hill"]


def test_downloads_pasted_together_are_one_station_whatever_their_columns(read):
    later = block("Exported 2024-04-02", "rh,pm25", "50,2", 1).replace("03-01", "03-02")
    assert read(block("Exported 2024-04-01", "pm25", 1, 1) + later).frame["pm25"].tolist() == [1, 2]
    overlapping = block("Exported 2024-04-01", "pm25", 1, 3) + block("Exported 2024-04-02", "pm25", 1, 4)
    assert read(overlapping).frame["pm25"].tolist() == [1] * 4


def test_sections_with_no_header_of_their_own_are_not_pooled(read):
    later = block("PM10", "value", 20).replace("time,value\n", "").replace(":00,", ":01,")
    with pytest.raises(UserError, match="line 7 has 'PM10', and the times start over"):
        read(block("PM2.5", "value", 7) + later, column={"pm25": "value"})


def test_a_line_of_a_later_block_is_named_rightly(read):
    with pytest.raises(UserError, match="line 9 has '1,234'"):
        read(block("A", "pm25", 1) + block("B", "pm25", '"1,234"'), station=["B"])


@pytest.mark.parametrize("options", [{}, {"column": {"pm25": "Value"}}])
def test_a_block_per_quantity(read, options):
    titles = ["Box-F Temperature,fahrenheit", "Box-PM2.5,µg/m³", "Box-dB,decibels"]
    content = "".join(
        block(f"model,units\n{title}", "Value", n) for title, n in zip(titles, (50, 7, 40), strict=True)
    )
    assert first_row(read(content, **options)) == {"pm25": 7, "temperature": 10}


@pytest.mark.parametrize("name", ["pm25", "reference_pm25"])
def test_quantities_that_are_stacked_under_any_header_are_never_pooled(read, name):
    content = hourly("what,reading", "PM2.5,7", "PM10,20", "PM2.5,9")
    with pytest.raises(UserError, match="--column value=COLUMN"):
        read(content)
    assert read(content, column={name: "reading"}).frame[name].dropna().tolist() == [7, 9]


def test_quantities_may_be_named_above_columns_of_values(read):
    content = "Sensor,Box-PM2.5,Box-RH\n" + hourly("1:Measurement_Value,2:Measurement_Value", "7,50")
    assert first_row(read(content)) == {"pm25": 7, "humidity": 50}


def test_stations_side_by_side_are_picked_by_their_title(read):
    content = ",North,,South,\n" + hourly("pm25,rh,pm25,rh", "1,50,2,60")
    assert first_row(read(content, station=["South"])) == {"pm25": 2, "humidity": 60}


@pytest.mark.parametrize(
    "hours",
    [range(24), range(1, 25), [f"{n:02}:00" for n in (*range(1, 24), 0)], [f"H{n:02}" for n in range(1, 25)]],
)
def test_hours_across_the_columns(read, hours):
    values = ",".join(map(str, range(10, 34)))
    rows = "".join(f"2024-03-0{day},{name},{values},21.5\n" for day in (1, 2) for name in ("PM2.5", "RH"))
    table = read(f"date,item,{','.join(map(str, hours))},mean,\n{rows}")
    assert (utc(table)[0], utc(table)[-1]) == ("2024-03-01 00:00", "2024-03-02 23:00")
    assert table.frame["pm25"].tolist() == table.frame["humidity"].tolist() == [*range(10, 34)] * 2


def test_hours_across_may_each_have_a_verdict(read):
    header = "".join(f";H{n:02};V{n:02}" for n in range(1, 25))
    table = read(f"ANO;MES;DIA{header}\n2024;3;1;900;N{';7;V' * 23}\n", column={"pm25": "value"})
    assert table.frame["pm25"].fillna(0).tolist() == [0] + [7] * 23


@pytest.mark.parametrize("time", ["45352.5", "1709294400", "202403011200"])
def test_a_long_table_whose_times_are_numbers(read, time):
    table = read(f"Nr,Species,Value,Units,Site\n{time},NO2,,ug m-3,A\n{time},PM2.5,7,ug m-3,A\n")
    assert (utc(table), first_row(table)) == (["2024-03-01 12:00"], {"pm25": 7})


def test_each_installation_in_an_export_is_a_unit(save):
    rows = (f"2024-03-01T0{n}:00:00Z,roof,{n},{1 + n // 2},true\n" for n in range(4))
    units = read_units([save("time,station,pm25,installation,usable\n" + "".join(rows))], TableOptions())
    assert [unit.frame["pm25"].tolist() for unit in units] == [[0, 1], [2, 3]]


def test_averaging_is_offered_only_for_names_that_follow_one_another(read):
    with pytest.raises(UserError, match="renamed, add --column station="):
        read(hourly("site,pm25", "a,1", "a,2", "b,3"))
    with pytest.raises(UserError, match=r"--station a$"):
        read(hourly("site,pm25", "a,1", "b,2", "a,3"))
