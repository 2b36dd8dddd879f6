"""Every table in these tests is composed for them; none is a measurement."""

import itertools

import pytest

from trainer.tables import TableOptions, read_table


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def save(content):
        path = tmp_path / f"{next(numbers)}.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def read(save):
    def read(*contents, timezone="UTC", keep_duplicates=False, **options):
        return read_table([*map(save, contents)], TableOptions(timezone, **options), keep_duplicates)

    return read


def utc(table):
    return list(table.frame.index.strftime("%Y-%m-%d %H:%M"))


def first_row(table):
    return pytest.approx(table.frame.iloc[0].to_dict(), abs=0.01)


def hourly(header, *rows):
    return (
        "\n".join([f"time,{header}", *(f"2024-03-01 {n:02}:00,{row}" for n, row in enumerate(rows))]) + "\n"
    )
