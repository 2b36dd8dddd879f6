"""Users' files in, tidy tables out: the one reader behind every command."""

from trainer.tables.options import TableOptions, add_table_options
from trainer.tables.reading import read_outlook, read_stations, read_table, read_units
from trainer.tables.stations import SeveralStations
from trainer.tables.table import Table
from trainer.tables.writing import write_csv

__all__ = [
    "SeveralStations",
    "Table",
    "TableOptions",
    "add_table_options",
    "read_outlook",
    "read_stations",
    "read_table",
    "read_units",
    "write_csv",
]
