"""Any supported file as delimited UTF-8 text, so that one parser serves them all."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from datetime import datetime, timedelta
from functools import reduce
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.csv
from python_calamine import CalamineError, CalamineWorkbook

from edgeaq.errors import UserError
from trainer.tables.options import TableOptions
from trainer.tables.table import Account

MAX_BYTES = 1_000_000_000  # of one file, unpacked
MAX_WORKBOOK_BYTES = 300_000_000  # a cell costs far more memory than its text
MAX_WORKBOOK_CELLS = 30_000_000
MAX_PARQUET_CELLS = 100_000_000
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]

_GZIP, _ZIP, _XLS, _PARQUET = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_LAST_CELL = re.compile(r'<dimension ref="\w+:([A-Z]+)(\d+)"')
_DAMAGE = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, CalamineError, pa.ArrowException)


def delimited_text(path: Path, options: TableOptions, account: Account) -> bytes:
    """Return a file as delimited UTF-8. Its first bytes tell its kind, since downloads are often misnamed."""
    try:
        with path.open("rb") as file:
            content = _within_limit(file)
        if content.startswith(_GZIP):
            content = _within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)))
        if content.startswith((_ZIP, _XLS)):
            return _workbook_text(content, options)
        if content.startswith(_PARQUET):
            return _parquet_text(content)
    except _DAMAGE as error:
        raise UserError(f"it is damaged, cut short, or not a table ({error})") from None
    except OSError as error:
        raise UserError(error.strerror or str(error)) from None
    return _as_utf8(content, options, account).removeprefix(codecs.BOM_UTF8)


def _as_utf8(content: bytes, options: TableOptions, account: Account) -> bytes:
    if options.encoding:
        try:
            return content.decode(options.encoding).encode()
        except (LookupError, UnicodeError) as error:
            raise UserError(
                f"{options.flag('encoding', options.encoding)} does not fit it: {error}"
            ) from None
    if _is_utf8(content):  # the usual case, which needs no copy
        return content
    import charset_normalizer  # slow to import, and seldom needed

    remedy = f"name its encoding, as in {options.flag('encoding', 'big5')}, cp949 or cp1251"
    text = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=1).best()
    if text is None:
        raise UserError(f"it is not text in a usual encoding: {remedy}")
    if not text.encoding.startswith("utf"):
        account.caveat = f"the text was taken as {text.encoding}; if names look wrong, {remedy}"
        account.note(account.caveat)
    return str(text).encode()


def _is_utf8(content: bytes) -> bool:
    buffers = [None, pa.py_buffer(np.array([0, len(content)], np.int32)), pa.py_buffer(content)]
    try:
        pa.Array.from_buffers(pa.string(), 1, buffers).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return b"\0" not in content[:4]  # or else it is UTF-16


def _within_limit(file: BinaryIO | gzip.GzipFile) -> bytes:
    content = file.read(MAX_BYTES + 1)
    _check_size(len(content), MAX_BYTES, "MB")
    return content


def _check_size(size: int, limit: int, millions: str) -> None:
    if size > limit:
        raise UserError(
            f"it holds more than {limit / 1e6:g} {millions}: split it by time, and give all the parts"
        )


def _workbook_text(content: bytes, options: TableOptions) -> bytes:
    if content.startswith(_ZIP):
        _check_archive(zipfile.ZipFile(io.BytesIO(content)))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = [name for name in book.sheet_names if options.sheet in (None, name)]
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
        for name in names
    }
    tables = [name for name, rows in sheets.items() if sum(map(_holds_a_number, rows)) > 1] or names
    if len(tables) != 1:
        choice = options.flag("sheet", (tables or book.sheet_names)[0])
        raise UserError(f"its sheets are {', '.join(book.sheet_names)}: choose one, as in {choice}")
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell_text, row) for row in sheets[tables[0]])
    return text.getvalue().encode()


def _check_archive(archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    if not any(member.filename.endswith(".xml") for member in members):
        raise UserError("it is a zip archive: unpack it, and give the files inside")
    _check_size(sum(member.file_size for member in members), MAX_WORKBOOK_BYTES, "MB unpacked")
    for member in members:  # a sheet is held as a full grid, so one stray cell far out can fill the memory
        with archive.open(member) as part:
            corner = _LAST_CELL.search(part.read(4096).decode(errors="ignore"))
        if corner:
            columns = reduce(lambda number, letter: 26 * number + ord(letter) - 64, corner[1], 0)
            if columns * int(corner[2]) > MAX_WORKBOOK_CELLS:
                raise UserError(
                    f"a sheet reaches to cell {corner[1]}{corner[2]}, past the limit of "
                    f"{MAX_WORKBOOK_CELLS / 1e6:g} million cells: delete what lies beyond the table"
                )


def _holds_a_number(row: list) -> bool:
    return sum(cell != "" for cell in row) > 1 and any(str(cell)[:1].isdigit() for cell in row)


def _cell_text(cell: object) -> str:
    if isinstance(cell, datetime):  # kept as a fraction of a day, in which 01:00 can be 00:59:59.999
        return str((cell + timedelta(seconds=0.5)).replace(microsecond=0))
    if isinstance(cell, timedelta):  # how a clock time of 24:00 is kept
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _parquet_text(content: bytes) -> bytes:
    from pyarrow.parquet import ParquetFile  # slow to import, and seldom needed

    file = ParquetFile(pa.BufferReader(content))
    _check_size(file.metadata.num_rows * file.metadata.num_columns, MAX_PARQUET_CELLS, "million cells")
    flat = [column.name for column in file.schema_arrow if not pa.types.is_nested(column.type)]
    text = io.BytesIO()
    pyarrow.csv.write_csv(file.read(flat), text)
    return text.getvalue()
