"""A table's named columns as its source has them, not yet interpreted."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from rbflab.core.errors import InputError, suggest
from rbflab.tables.cells import as_series, is_text, spell
from rbflab.tables.files import EMPTY, check_shape
from rbflab.tables.layout import (
    Numbered,
    are_units,
    extent,
    footer_start,
    locate,
    name_key,
    split_comments,
)

HEAD_ROWS = 80


@dataclass
class Sheet:
    """Columns of text, or of other types where the source has them."""

    columns: dict[str, pd.Series] = field(default_factory=dict)
    lines: Any = ()  # each row's line in a file, or its label in a DataFrame
    separator: str = ""
    is_file: bool = True
    has_header: bool = True
    is_typed: bool = False  # the source says which columns are text
    mark: str = ""  # the decimal mark of columns that the parser has already converted
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Sheet:
        """Take a DataFrame, whose text is read like that of a comma-separated file."""
        check_names(list(map(str, frame.columns)))
        columns = {str(name): _unwrap(values) for name, values in frame.items()}
        return cls(columns, frame.index, separator=",", is_file=False)

    def keep(self, rows: np.ndarray) -> None:
        """Drop the rows where the mask is false."""
        if not rows.all():
            self.columns = {n: v[rows].reset_index(drop=True) for n, v in self.columns.items()}
            self.lines = self.lines[rows]

    def cell(self, name: str, row: int) -> str:
        """Return a cell's place and value, for a message."""
        place = f"{'line' if self.separator and self.is_file else 'row'} {self.lines[row]}"
        return f"{place}, column {name!r}: {spell(self.columns[name].iloc[row]).strip()[:60]!r}"

    def split_header(self, rows: Numbered, expected: Collection[str]) -> tuple[list[str], Numbered]:
        """Return the names (empty where the file has none) and the rows below them."""
        rows, comments = split_comments([row for row in rows if extent(row[1])])
        if not rows:
            raise InputError(EMPTY)
        check_shape(len(rows), max(len(row) for _, row in rows[:HEAD_ROWS]))
        start, self.has_header = locate([row for _, row in rows[:HEAD_ROWS]], expected)
        line, first = rows[start]
        above = [(n, row) for n, row in comments if n < line]
        if not self.has_header and above:  # NumPy, for one, writes its header as a comment
            names = [re.sub(r"^#+ +(?!of )", "", spell(above[-1][1][0])), *above[-1][1][1:]]
            names = names[len(names) > len(first) and names[0] == "#" :]
            if extent(names) == len(first):
                line, first, self.has_header = above.pop()[0], names, True
                rows.insert(start, (line, first))
        if start or above:
            self.notes.append(f"The table starts on line {line}; the text above it was skipped.")
        if inside := [n for n, _ in comments if n > line]:
            self.notes.append(f"Comments were skipped, the first on line {inside[0]}.")
        if self.has_header:
            body = rows[start + 1 :]
            if len(body) > 1 and are_units(body[0][1]) and not are_units(body[1][1]):
                self.notes.append(f"The units on line {body.pop(0)[0]} were skipped.")
            width = max(extent(first), len(body[0][1]) if body else 0)
            return list(map(spell, first[:width])), body
        self.notes.append("No header was found, so the columns are named column1, column2, ...")
        return [""] * len(first), rows[start:]

    def drop_footer(self, names: list[str], head: Numbered, tail: Numbered) -> Numbered:
        """Return the last rows without the notes below the table. ``head`` has its first rows."""
        width = extent(names) or len(names)
        count = footer_start([row for _, row in head[:HEAD_ROWS]], tail, width)
        if count < len(tail):
            self.notes.append(f"The notes from line {tail[count][0]} on were skipped.")
        return tail[:count]

    def fill_rows(self, names: list[str], rows: Numbered) -> None:
        """Take the columns from rows, which must all have the same length."""
        # A trailing separator may be there or not; any other difference shifts values.
        least = extent(names) or max((extent(row) for _, row in rows[:1]), default=0)
        for line, row in rows:
            if len(row) != len(names) and (len(row) < least or extent(row) > len(names)):
                raise InputError(
                    f"line {line} has {len(row)} field(s) where the table has {len(names)}. "
                    "Complete or delete the line, and quote values that contain the separator."
                )
            row += [""] * (len(names) - len(row))
        columns = list(zip(*(row for _, row in rows), strict=False))[: len(names)]
        self.fill(names, list(map(_column, columns)), np.array([line for line, _ in rows]))

    def fill(self, names: Sequence[str], columns: list[pd.Series], lines: np.ndarray) -> None:
        """Take the columns, without empty rows and without columns that lack even a name."""
        names = [" ".join(normalize("NFC", name).split()) for name in names]
        kept = [j for j, values in enumerate(columns) if names[j] or is_filled(values).any()]
        names = [names[j] or f"column{n}" for n, j in enumerate(kept, 1)]
        check_names(names)
        self.columns = {name: columns[j] for name, j in zip(names, kept, strict=True)}
        self.lines, filled = lines, np.full(len(lines), self.is_typed)
        for values in self.columns.values():
            if not filled.all():
                filled[~filled] = is_filled(values[~filled] if filled.any() else values)
        self.keep(filled)
        if not filled.any():
            raise InputError("there is a header but no data. Add a row for each case.")

    def find_target(self, target: str) -> str:
        """Return the column that has this name or, counting from one, this position."""
        names = list(self.columns)
        if name := find_column(target, names):
            return name
        if target.removeprefix("-").isdecimal() and 0 < abs(int(target)) <= len(names):
            return names[int(target) - (int(target) > 0)]
        if not self.has_header or target.removeprefix("-").isdecimal():
            raise InputError(
                f"no column {target!r}{' (the file has no header)' * (not self.has_header)}. "
                f"Give its position: 1 to {len(names)}, or -1 for the last."
            )
        raise InputError(f"no column {target!r}. {suggest(target, names)}")


def find_column(name: str, names: Collection[str]) -> str | None:
    """Return the column of that name, or else the only one that differs in case or spacing."""
    if name in names:
        return name
    near = [other for other in names if name_key(other) == name_key(name)]
    return near[0] if len(near) == 1 else None


def check_names(names: Sequence[str]) -> None:
    """Refuse a name that two columns have."""
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"duplicate column name {name!r}. Give each column its own name.")


def is_filled(values: pd.Series) -> np.ndarray:
    """Tell which cells are not empty."""
    if is_text(values):
        return (values.str.strip() != "").to_numpy(bool, na_value=False)
    return values.notna().to_numpy()


def from_arrow(cells: Any) -> pd.Series:
    """Return text as it is, and any other Arrow column with pandas' own type."""
    if cells.type in ("string", "large_string", "string_view"):
        return as_series(cells.cast("string") if cells.type == "string_view" else cells)
    return cells.to_pandas(date_as_object=False)


def _unwrap(values: pd.Series) -> pd.Series:
    if isinstance(values.dtype, pd.ArrowDtype):
        return from_arrow(values.array.__arrow_array__())
    return values.sparse.to_dense() if isinstance(values.dtype, pd.SparseDtype) else values


def _column(cells: Sequence[Any]) -> pd.Series:
    if set(map(type, cells)) == {str}:
        return as_series(pa.array(cells, pa.string()))
    return pd.Series([None if cell == "" else cell for cell in cells], dtype=object)
