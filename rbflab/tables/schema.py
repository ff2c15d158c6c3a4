"""The one schema: learnt from a table's training rows, and applied to any later ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from rbflab.core.arrays import FloatArray
from rbflab.core.errors import InputError
from rbflab.tables.cells import MISSING, TRUTHS, as_text, distinct, level, loosely, spell
from rbflab.tables.column import QUANTITIES, Column, declare
from rbflab.tables.identifiers import ID_LIKE, is_counter, is_identifier, kind_of_words
from rbflab.tables.sheet import Sheet
from rbflab.tables.values import read_values

FAR = 5  # times the width of the training range, beyond either end
NOTES = {"dmy": "day first", "mdy": "month first", "%": "12% is 0.12"}
NOTES["duration"] = "a duration or time of day, in seconds"


@dataclass(frozen=True)
class Cells:
    """The used columns of some rows.

    ``values`` holds numbers, seconds, days since 1970, ranks, or category codes with -1 for an
    unseen one. A column of free text is zero there, and ``texts`` has its strings under the same
    position. ``remarks`` tells of the cells that the training rows did not prepare for.
    """

    values: FloatArray
    texts: dict[int, np.ndarray]
    remarks: list[str] = field(default_factory=list)


def learn_schema(
    table: pd.DataFrame, declared: Mapping[Any, Any] | None = None, target: Any = None
) -> tuple[list[Column], list[str]]:
    """Return how to read each column, whatever the order of the rows, and notes on stray cells.

    The ``target`` serves only to recognise the row numbers of a table that is sorted by it.
    """
    sheet = Sheet.of(table)
    typed = read_values(sheet, declare(declared, list(sheet.columns)))
    columns = [_learn(values, column) for values, column in typed.values()]
    is_alone = sum(column.kind != "ignored" for column in columns) == 1
    for j, (name, (values, _)) in enumerate(typed.items()):
        column = columns[j]
        if column.kind == "number" and not column.declared and not column.unit:
            numbers = measure(values)
            if is_identifier(name, numbers, target, is_alone):
                columns[j] = Column("ignored", ID_LIKE)
            elif is_counter(numbers) and not is_alone:
                columns[j] = replace(column, note=ID_LIKE)
    return columns, sheet.notes


def apply_schema(table: pd.DataFrame | np.ndarray, columns: Sequence[Column]) -> Cells:
    """Return the columns that are not ignored."""
    used = [j for j, column in enumerate(columns) if column.kind != "ignored"]
    names = table.columns if isinstance(table, pd.DataFrame) else range(len(columns))
    dtypes = [table.dtype] if isinstance(table, np.ndarray) else set(table.dtypes)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)
    if plain and all(columns[j].kind == "number" and not columns[j].unit for j in used):
        cells = Cells(np.asarray(table, dtype=float).take(used, axis=1), {})
    else:
        sheet = Sheet.of(pd.DataFrame(table, copy=False))
        typed = read_values(sheet, {str(names[j]): columns[j] for j in used})
        cells = Cells(np.zeros((len(table), len(used))), {}, sheet.notes)
        for position, (name, (values, column)) in enumerate(typed.items()):
            if column.kind == "text":
                codes, words = _words(values, MISSING)
                cells.texts[position] = np.array(words, dtype=object)[codes]
            elif column.kind in QUANTITIES:
                cells.values[:, position] = measure(values)
            else:
                cells.values[:, position] = _codes(name, values, column, cells.remarks)
    low, high = np.array([columns[j].span or (np.nan, np.nan) for j in used]).reshape(-1, 2).T
    reach = FAR * np.where(high > low, high - low, np.nan)
    is_far = (cells.values < low - reach) | (cells.values > high + reach)
    for position in np.flatnonzero(is_far.any(axis=0)).tolist():
        count, name = is_far[:, position].sum(), str(names[used[position]])
        cells.remarks.append(
            f"Column {name!r} has {count:,} value(s) far outside the training range."
        )
    return cells


def measure(values: pd.Series) -> FloatArray:
    """Return numbers as they are, durations as seconds, and dates as days since 1970 in UTC."""
    if values.dtype.kind == "m":
        return values.to_numpy() / np.timedelta64(1, "s")
    if values.dtype.kind == "M":
        values = values if values.dt.tz is None else values.dt.tz_convert(None)
        return (values.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    return values.to_numpy(float, na_value=np.nan)


def _learn(values: pd.Series, column: Column) -> Column:
    """Complete a column by its range or its levels, or rule it out."""
    if column.kind == "ignored":
        return replace(column, note="as declared")
    if column.kind in QUANTITIES:
        numbers = measure(values)
        finite = numbers[np.isfinite(numbers)]
        if not len(finite) or numbers.min() == numbers.max():
            return Column("ignored", "constant")
        note = NOTES.get(column.convention) or NOTES.get(column.unit or column.kind)
        note = note or (f"in {column.unit}" if column.unit else "")
        return replace(column, note=note, span=(float(finite.min()), float(finite.max())))
    is_listed = isinstance(values.dtype, pd.CategoricalDtype)
    if is_listed and values.dtype.ordered and column.kind != "text":
        ranks = tuple(level(spell(name)) for name in values.dtype.categories)
        return replace(column, kind="ordered", note="in the order given", levels=ranks)
    codes, words = _words(values, () if column.declared or is_listed else MISSING)
    counts: Counter[str] = Counter()
    for word, count in sorted(zip(words, np.bincount(codes).tolist(), strict=True)):
        counts[word] += count
    if len(counts) == 1:
        return Column("ignored", "constant")
    kind = column.kind if column.declared else kind_of_words(counts)
    if kind == "category":
        return replace(column, kind=kind, note=f"{len(counts)} levels", levels=tuple(counts))
    return replace(column, kind=kind, note="free text" if kind == "text" else ID_LIKE)


def _words(values: pd.Series, gaps: Any = ()) -> tuple[np.ndarray, list[str]]:
    codes, words = distinct(as_text(values))
    return codes, ["" if word in gaps else level(word) for word in words.to_pylist()]


def _codes(name: str, values: pd.Series, column: Column, remarks: list[str]) -> FloatArray:
    """Return each row's level, and remark on those that training did not see."""
    codes, words = _words(values)
    found = _match_levels(words, column.levels)
    if new := sorted(set(words) - set(found) - MISSING):
        levels = [word for word in column.levels if word]
        now, then = _sorts(new), _sorts(levels)
        # A single new word may be a new level, but new numbers for words are another coding.
        is_recoded = not now & then and (now == {"number"} or len(new) > 1)
        if set(found) <= MISSING and (is_recoded or set(new) <= {"True", "False"}):
            raise InputError(
                f"Column {name!r} held categories such as {levels[0]!r} in training, but now "
                f"holds values such as {new[0]!r}. Write the column as it was then."
            )
        count = np.isin(words, new)[codes].sum()
        remarks.append(f"Column {name!r} has {count:,} unseen value(s), such as {new[0][:60]!r}.")
    unseen = -1 if column.kind == "category" else np.nan
    return np.array([found.get(word, unseen) for word in words], dtype=float)[codes]


def _match_levels(words: list[str], levels: Sequence[str]) -> dict[str, int]:
    """Return the level of each word that has one. Another spelling counts if it fits only one."""
    exact = {word: code for code, word in enumerate(levels)}
    if "" in exact:
        exact = dict.fromkeys(MISSING, exact[""]) | exact
    found = {word: exact[word] for word in words if word in exact}
    if others := set(words) - set(found) - MISSING:
        are_truths = all(word.lower() in TRUTHS for word in levels if word)
        key = (lambda word: TRUTHS.get(word.lower())) if are_truths else loosely
        alike = defaultdict(list)
        for word in filter(None, levels):
            alike[key(word)].append(exact[word])
        found |= {word: alike[key(word)][0] for word in others if len(alike[key(word)]) == 1}
    return found


def _sorts(words: list[str]) -> set[str]:
    """Tell whether levels are numbers, words, or both."""
    return {"number" if re.fullmatch(r"-?\d+(\.\d+)?", word) else "word" for word in words}
