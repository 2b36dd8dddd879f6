import gzip
import io
import zipfile

import pandas as pd
import pytest

from edgeaq.errors import UserError
from tests.tables.conftest import hourly, utc
from trainer.tables.files import text

PLAIN = "time,PM2.5 (µg/m³),Temp (°F)\n2024-03-01 00:00,1.5,50\n2024-03-01 01:00,2.5,41\n"
FRAME = pd.read_csv(io.StringIO(PLAIN), parse_dates=["time"])


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False)
    return content.getvalue()


FORMS = {
    "tabs": PLAIN.replace(",", "\t"),
    "semicolons and decimal commas": PLAIN.replace(",", ";").replace(".5;", ",5;"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r"),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.encode("utf-16"),
    "gbk": PLAIN.replace("time", "时间").replace("µg/m³", "微克/立方米").encode("gbk"),
    "gzip": gzip.compress(PLAIN.encode()),
    "parquet": FRAME.set_index("time").to_parquet(),
    "workbook": workbook(notes=pd.DataFrame({"about": ["a test"]}), data=FRAME),
    "preamble": "Export\nfrom,2024-03-01\nlatitude,52.1\n\n" + PLAIN,
    "commented header": "# " + PLAIN,
    "header behind another mark": "// Columns: " + PLAIN,
    "comments around the header": "# Roof, at 52.1, 4.3\n#\n#" + PLAIN.replace("F)\n", "F)\n#\n"),
    "commented header and units": "# " + PLAIN.replace(" (µg/m³),Temp (°F)", ",Temp\n# -,µg/m³,°F"),
    "commented header with its own separator": "# time PM2.5 Temp_F" + PLAIN[PLAIN.index("\n") :],
    "commented rows": PLAIN + "#2024-03-01 02:00,700,50\n# a, b, c, d\n// 2024-03-01 03:00,700,50\n",
    "a legend above a commented header": "# pm25 is dust, temp is in °F\n# " + PLAIN,
    "spaces": "# date " + PLAIN.replace(",", "   ").replace("\n2", " \n  2") + "2024-03-01 02:00      50\n",
    "footer": PLAIN + "\nMean,2,45.5\nEnd of report\n",
    "row of units": PLAIN.replace(" (µg/m³),Temp (°F)", ",Temp\n-,µg/m³,°F"),
    "line break in a header": PLAIN.replace("Temp (°F)", '"Temp\n(°F)"'),
    "trailing separators": PLAIN.replace("50\n", "50,\n").replace("41\n", "41,,\n"),
    "pasted twice": PLAIN + PLAIN,
    "cut short": PLAIN + "2024-03-01 02:00,3",
    "padded": PLAIN.replace(",", " , "),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_usual_form_of_a_file_gives_the_same_table(read, form):
    table = read(FORMS[form])
    assert utc(table) == ["2024-03-01 00:00", "2024-03-01 01:00"]
    assert table.frame.to_dict("list") == {"pm25": [1.5, 2.5], "temperature": [10, 5]}


def test_a_row_may_leave_off_its_empty_last_cells(read):
    assert read(hourly("pm25,rh", "1,50", "2", "3,60")).frame["pm25"].tolist() == [1, 2, 3]


def test_a_file_without_a_header_lists_its_columns_and_reads_by_their_numbers(read):
    content = "Town,2024-03-01,80,31.5\nTown,2024-03-02,90,42.5\n"
    with pytest.raises(UserError, match=r"--column pm25=COLUMN.*3 \(80\), 4 \(31.5\)"):
        read(content)
    assert read(content, column={"pm25": "4"}).frame["pm25"].tolist() == [31.5, 42.5]


def test_a_workbook_with_two_tables_needs_a_sheet(read):
    content = workbook(north=FRAME, south=FRAME.replace(1.5, 9))
    with pytest.raises(UserError, match="north, south: choose one, as in --sheet north"):
        read(content)
    assert read(content, sheet="south").frame["pm25"].iloc[0] == 9


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr("a.csv", PLAIN)
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no rows"),
        ("time,pm25\n", "no rows"),
        (gzip.compress(PLAIN.encode())[:-12], "cut short"),
        (FORMS["workbook"][:500], "damaged"),
        (FORMS["parquet"][:500], "damaged"),
        (hourly("pm25,note", "1,a", '2,"b', "3,c", "4,d"), "line 3 is never closed"),
        (archive(), "unpack it"),
        (hourly("pm25,rh", "1,5,50", "2,5,50"), "line 2 has 4 cells but the header has 3"),
        (hourly("pm25,rh", "1,50", '"2,50', "3,50"), "quotation mark"),
        (hourly("pm25,rh", "1,50", "2,50") + "rh,pm25,time\n50,3,2024-03-02", "line 4 starts a table with"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_cannot_be_read_safely_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_BYTES", PLAIN * 20),
        ("MAX_BYTES", gzip.compress(PLAIN.encode() * 20)),
        ("MAX_WORKBOOK_BYTES", FORMS["workbook"]),
        ("MAX_PARQUET_CELLS", pd.concat([FRAME] * 200).to_parquet()),
    ],
    ids=["text", "gzip", "workbook", "parquet"],
)
def test_a_file_that_unpacks_past_the_limit_is_refused(read, monkeypatch, limit, content):
    monkeypatch.setattr(text, limit, 1000)
    with pytest.raises(UserError, match="split it by time"):
        read(content)
