"""From a loaded file to its table, by the reader of its format."""

from regretlab.convex.shapes import Shape
from regretlab.readers.arrays import ARRAY_READERS, read_arrays
from regretlab.readers.delimited import read_delimited
from regretlab.readers.dialect import Layout
from regretlab.readers.files import Loaded
from regretlab.readers.formats import read_npy, read_parquet
from regretlab.readers.sheets import read_sheet
from regretlab.readers.table import Table

#: The formats in which a title, a header and the rows must be told apart.
LAID_OUT = ("csv", "xlsx")
#: Those that hold bare numbers, with no totals and no row numbers.
BARE = ("npy", *ARRAY_READERS)


def read_table(
    file: Loaded, layout: Layout, target: str | None = None, drop: tuple[str, ...] = (), row_shape: Shape = ()
) -> Table:
    """The table in any format but LIBSVM. `target` and `drop` are what the user called some of its columns."""
    asked = [*drop, target] if target else list(drop)
    match file.format:
        case "csv":
            return read_delimited(file.content, layout, asked)
        case "xlsx":
            return read_sheet(file.content, file.part, layout, asked)
        case "parquet":
            table = read_parquet(file.content)
        case "npy":
            table = read_npy(file.content, row_shape)
        case _:
            table = read_arrays(file.content, file.format, file.part, target, row_shape)
    return table.without_last(layout.skip_footer or 0)
