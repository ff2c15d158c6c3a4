"""A file of any supported format as a sheet."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from python_calamine import CalamineError

from rbflab.core.errors import InputError
from rbflab.tables import files
from rbflab.tables.arff import read_arff
from rbflab.tables.cells import spell
from rbflab.tables.column import Column, how_to_declare
from rbflab.tables.delimited import read_delimited
from rbflab.tables.encoding import as_utf8
from rbflab.tables.files import SAVE_AGAIN, check_shape, check_size, contents
from rbflab.tables.quantities import read_quantities
from rbflab.tables.sheet import Sheet, check_names, find_column, from_arrow
from rbflab.tables.workbooks import read_workbook

DAMAGE = (gzip.BadGzipFile, EOFError, zlib.error, zipfile.BadZipFile, CalamineError, UnicodeError)
# Binary data, JSON, HTML, XML or PDF.
NO_TABLE = re.compile(rb'[\x01-\x08]|(\0[^\0]){20}|\A[\s[]*(\{\s*"|<[!?]|<html|%PDF)')


def read_sheet(
    path: str | Path, expected: Collection[str] = (), as_typed: Collection[str] | None = None
) -> Sheet:
    """Read a file by its content, not its suffix.

    ``expected`` names help to find the header. Text stays as typed in the columns ``as_typed``,
    by default all; in the others, plain numbers may be converted at once.
    """
    try:
        data = _unpack(Path(path))
        if data[:4] == b"PAR1" and data.find(b"\0") > 0:
            sheet = _read_parquet(data)
        elif data[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            sheet = read_workbook(data[:], expected)
        else:
            sheet = _read_text(data, expected, as_typed)
    except DAMAGE as error:
        raise InputError(f"damaged, or not a table ({error}). {SAVE_AGAIN}") from None
    _drop_totals(sheet, expected if as_typed is None else as_typed)
    return sheet


def _drop_totals(sheet: Sheet, named: Collection[str]) -> None:
    """Leave out a last row that is labelled as the sum of the others, and is one."""
    ends = ((name, spell(values.iloc[-1]).strip()) for name, values in sheet.columns.items())
    name, label = next((end for end in ends if end[1] not in ("", "None", "nan")), ("", ""))
    if sheet.is_typed or not re.fullmatch(r"(?i)(grand )?(totals?|sum|summe|gesamt):?", label):
        return
    if len(sheet.lines) < 3 or (sheet.columns[name].astype(str).str.strip() == label).sum() > 1:
        return
    readings = (read_quantities(values, Column("number")) for values in sheet.columns.values())
    numbers = [found for r in readings if r for found in r.options.values()]
    if any(n[-1] and np.isclose(np.nansum(n[:-1]), n[-1], rtol=1e-3) for n in numbers):
        sheet.notes.append(f"The totals on line {sheet.lines[-1]} were skipped.")
        sheet.keep(sheet.lines != sheet.lines[-1])
    elif find_column(name, named):
        sheet.notes.append(f"On {sheet.cell(name, -1)} was kept as data, as its row has no sums.")
    else:
        raise InputError(
            f"{sheet.cell(name, -1)} looks like a totals row, but holds no sums. "
            f"Delete it or, if it is data, {how_to_declare(name, 'category')}"
        )


def _read_text(data: bytes, expected: Collection[str], as_typed: Collection[str] | None) -> Sheet:
    data, notes = as_utf8(data)
    if NO_TABLE.search(data[:8192]):
        raise InputError(f"not a table in a known format or encoding. {SAVE_AGAIN}")
    is_arff = re.match(rb"(?i)(?:\s|%[^\r\n]*+)*+@relation\s", data)
    sheet = read_arff(str(data, "utf-8")) if is_arff else read_delimited(data, expected, as_typed)
    sheet.notes += notes
    return sheet


def _unpack(path: Path) -> bytes:
    data = contents(path)
    if data[:2] == b"\x1f\x8b":
        with gzip.open(io.BytesIO(data)) as stream:
            check_size(stream.seek(files.MAX_BYTES + 1))
        return gzip.decompress(data)
    return data


def _read_parquet(data: bytes) -> Sheet:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        about = file.metadata
        check_shape(about.num_rows, about.num_columns)
        check_size(sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups)))
        table = file.read()
    except pa.ArrowException, OSError:
        raise InputError(f"a damaged Parquet file. {SAVE_AGAIN}") from None
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    check_names(names)
    sheet = Sheet(is_typed=True)
    columns = list(map(from_arrow, table.select(names).columns))
    sheet.fill(names, columns, np.arange(len(table)) + 1)
    return sheet
