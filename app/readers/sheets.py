"""A sheet of an Excel workbook. It is read as its CSV export would be, so its line n is its row n."""

import csv
from dataclasses import replace
from io import BytesIO, StringIO
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from regretlab.convex.errors import InputError
from regretlab.readers.delimited import is_empty, read_delimited
from regretlab.readers.dialect import Layout
from regretlab.readers.parts import choose_part
from regretlab.readers.table import Table, require_room

_BYTES_A_CELL = 100  # A Python float in a list, and the copies of its text.


def read_sheet(content: bytes, part: str | None, layout: Layout, asked: list[str]) -> Table:
    """The table in the sheet `part`, or else in the only visible sheet that is not empty."""
    decimal = layout.decimal or "."
    rows = [[_text(cell, decimal) for cell in row] for row in _cells(content, part)]
    text = StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(row if any(row) else [] for row in rows)
    layout = replace(layout, delimiter="\t", decimal=decimal, comments=bool(layout.comments))
    table = read_delimited(text.getvalue().encode(), layout, asked)

    names = table.names or [""] * len(table.columns)
    filled = [k for k, column in enumerate(table.columns) if names[k] or not is_empty(column)]
    first_line = table.line(0) if table.line else 0
    empty_rows = sum(not any(row) for row in rows[first_line:])
    return replace(
        table,
        columns=[table.columns[k] for k in filled],
        names=table.names and [names[k] for k in filled],
        skipped=table.skipped | {"empty_rows": empty_rows},
    )


def _cells(content: bytes, part: str | None) -> list[list[Any]]:
    """The values that Excel last computed, from the cell A1."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        worksheets = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
        names = [tab.name for tab in worksheets if tab.visible == SheetVisibleEnum.Visible or tab.name == part]
        loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    except CalamineError as error:
        raise InputError(f"it cannot be read as .xlsx: {error}") from None
    sheets = {sheet.name: sheet for sheet in loaded if sheet.height}
    sheet = sheets[choose_part(list(sheets), part, "sheet")]
    require_room(_BYTES_A_CELL * (sheet.total_height + 1) * (sheet.total_width + 1))
    return sheet.to_python(skip_empty_area=False, preserve_errors=True)


def _text(cell: Any, decimal: str) -> str:
    """A cell on one line. A number keeps all its digits, however it is displayed."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return cell.value if isinstance(cell, CellError) else " ".join(str(cell).split())
