"""Users' data files as arrays. A file is read as it is, or refused with the place and the cause.

`reading.read` is the way in. It takes a file through these steps:

    files                  its bytes, which `packing` unpacks, and its format, which `signatures` checks
    dispatch               a `table.Table` of columns, from `delimited`, `sheets`, `arrays` or `formats`;
                           `dialect`, `lines` and `header` serve `delimited`
    margins                no total and no row number is among the features
    relatives              a market's prices or returns become price relatives
    data                   the result, which `losses` turns into one loss a row

`iterates.read_iterates` reads a trajectory through the first two.
"""

from regretlab.readers.data import Data, Source
from regretlab.readers.dialect import Layout
from regretlab.readers.reading import read

__all__ = ["Data", "Layout", "Source", "read"]
