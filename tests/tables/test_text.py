import openpyxl
import pytest

from edgeaq.errors import UserError
from trainer.tables import TableOptions, read_table


def test_a_stray_cell_far_out_in_a_workbook_is_named_and_fills_no_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["time", "pm25"])
    book.active["XFD1048576"] = "x"
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(UserError, match="reaches to cell XFD1048576"):
        read_table([tmp_path / "stray.xlsx"], TableOptions())
