"""What cells mean, in a file or a DataFrame alike, and never a silent guess."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from pandas.api.types import infer_dtype

from rbflab.core.errors import InputError
from rbflab.tables.cells import BLANKS, MISSING, Text, among, as_text, characters, distinct, matches
from rbflab.tables.column import QUANTITIES, Column, how_to_declare
from rbflab.tables.conventions import check_scale, check_zone, choose
from rbflab.tables.numbers import are_units, split_units
from rbflab.tables.quantities import Reading, read_quantities
from rbflab.tables.sheet import Sheet

KINDS = {"i": "number", "u": "number", "f": "number", "M": "date", "m": "duration"}
EXAMPLES = {"date": "2024-01-31", "number": "12.5", "duration": "1:30:00"}
Typed = dict[str, tuple[pd.Series, Column]]


def read_values(sheet: Sheet, known: Mapping[str, Column | None]) -> Typed:
    """Return the named columns with their proper types, and how each was written.

    A column is read as what is ``known`` of it, or, for None, as what it holds.
    """
    typed: Typed = {}
    readings: dict[str, Reading] = {}
    for name, column in known.items():
        values = sheet.columns[name]
        if column and column.kind not in QUANTITIES:
            typed[name] = values, column
            continue
        values = _native(sheet, name)
        if found := _by_type(values, column, sheet.mark):
            typed[name] = values, found
        elif reading := _by_text(sheet, name, values, column):
            readings[name] = reading
        else:
            typed[name] = read_words(values), Column("category")
    for name, reading in readings.items():  # only now, since one column may settle another
        convention = choose(sheet, name, readings, known)
        values = pd.Series(reading.options[convention], copy=False)
        typed[name] = values, replace(reading.column, convention=convention)
    for name, column in known.items():
        if column and column.kind in QUANTITIES:
            values, found = typed[name]
            check_scale(sheet, name, values, found, column)
            values = check_zone(sheet, name, values, found, column, name in readings)
            typed[name] = values, _merge(column, found)
    return {name: typed[name] for name in known}


def read_words(values: pd.Series, is_declared: bool = False, truths: bool = True) -> pd.Series:
    """Return text in one Unicode form, or truth values. Unless declared, NA is a gap."""
    text = as_text(values)
    words = text.unique().drop_null()
    if not characters(words).isascii():
        usual = pc.utf8_normalize(words, "NFC")
        text, words = pc.take(usual, pc.index_in(text, words)), usual
    is_gap = among(pc.utf8_trim(words, BLANKS), [""] if is_declared else MISSING)
    if is_gap.any():
        text = pc.if_else(among(text, words.filter(is_gap).to_pylist()), None, text)
    are_truths = (is_gap | matches(words, "(?i)^(true|false)$")).all() and not is_gap.all()
    if truths and are_truths and not is_declared:
        found = pc.equal(pc.ascii_lower(text), "true").to_pandas()
        return found.astype("boolean" if text.null_count else bool)
    return text.to_pandas()


def _native(sheet: Sheet, name: str) -> pd.Series:
    """Return quantities of any type as NumPy's, and other columns as they are."""
    values = sheet.columns[name]
    if values.dtype == object:
        held = infer_dtype(values.dropna())
        if held in ("floating", "integer", "mixed-integer-float", "decimal", "empty"):
            values = pd.to_numeric(values.where(values.notna(), np.nan))
        elif held in ("datetime", "timedelta", "period"):
            values = values.infer_objects()
        elif sheet.is_file and isinstance(values.dropna().iloc[0], np.ndarray | list | dict):
            raise InputError(
                f"column {name!r} holds lists. Remove it, or {how_to_declare(name, 'ignore')}"
            )
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: split column {name!r} in two.")
    return values.dt.to_timestamp() if isinstance(values.dtype, pd.PeriodDtype) else values


def _merge(known: Column, found: Column) -> Column:
    """Complete a declaration by what the training cells show."""
    if known.span or None in (known.unit, known.zone):  # a model's column is complete
        return known
    fields = ("unit", "convention", "zone", "levels")
    return replace(known, **{f: getattr(known, f) or getattr(found, f) for f in fields})


def _by_type(values: pd.Series, known: Column | None, mark: str) -> Column | None:
    """Describe a column whose type needs no parsing to be what is wanted of it."""
    code = values.dtype.kind
    if not known and values.dtype == "category":
        return Column("category")
    # Truth values are 0 and 1 to a model of numbers, and format 1 took durations for numbers.
    if known and known.kind == "number" and (code == "b" or (code == "m" and known.unit is None)):
        return Column("number")
    if code not in KINDS or (known and known.kind != KINDS[code]):
        return None
    zone = str(getattr(values.dtype, "tz", None) or "")
    return Column(KINDS[code], zone=zone, convention=mark if code == "f" else "")


def _by_text(sheet: Sheet, name: str, values: pd.Series, known: Column | None) -> Reading | None:
    """Read quantities, or None for categories. Stray words are refused in a file, or else noted."""
    reading = read_quantities(values, known)
    if not reading or not reading.strays.any():
        return reading
    strays, kind = reading.strays, reading.column.kind
    words = distinct(as_text(sheet.columns[name][strays]))[1]
    good = pd.Series(next(iter(reading.options.values()))).dropna()
    place, count = sheet.cell(name, int(strays.argmax())), int(strays.sum())
    fault = f"{place} is not a {kind}{' like the others' if kind == 'date' and len(good) else ''}"
    is_declared = bool(known and known.declared)
    if known and (good.empty if is_declared else 2 * count > len(strays)):
        raise InputError(
            f"{fault}. The model needs {kind}s in this column, such as {EXAMPLES[kind]}."
        )
    are_levels = not known and not _are_slips(good, count, words)
    would_be_lost = not is_declared if known else are_levels and good.nunique() + len(words) > 20
    if kind == "number" and would_be_lost and _mixes_units(words):
        cure = "." if known else f", or {how_to_declare(name, 'category', 'ignore')}"
        raise InputError(f"{place} differs in its unit. Use one unit{cure}")
    if are_levels:
        if len(good) >= count and sheet.is_file:
            sheet.notes.append(f"On {fault}, so the column was read as categories.")
        return None
    fault += f", nor are {count - 1} more cells" * (count > 1)
    if sheet.is_file and not is_declared:
        cure = "." if known else f", or {how_to_declare(name, kind, 'category')}"
        raise InputError(f"{fault}. Correct it, empty the cell if the value is unknown{cure}")
    sheet.notes.append(f"On {fault}; such cells count as missing.")
    reading.column = replace(reading.column, levels=tuple(sorted(words.to_pylist())[:100]))
    return reading


def _are_slips(good: pd.Series, count: int, words: Text) -> bool:
    """Tell whether ``count`` cells of words leave a column one of quantities, not of categories."""
    are_limits = matches(words, r"^[<>≤≥]=? ?[\d.,]+$").all()  # of detection, such as <0.5
    return bool(
        (count <= 2 and count < len(good))
        or (good.nunique() > 20 and count <= len(good) * (1 if are_limits else 0.05))
        or good.nunique() >= 10 * len(words)  # one word stands for every gap
        or (good.dtype.kind == "M" and count <= len(good))
    )


def _mixes_units(words: Text) -> bool:
    """Tell 300 g beside 5 kg, which would be lost as an ID, from codes such as 12A."""
    _, before, after = split_units(words)
    is_measure = matches(before, r"\p{Sc}") | (among(before, [""]) & are_units(after))
    is_code = matches(words, r"^\d+( ?[A-Fa-f]|[G-JLN-Z]|st|nd|rd|th)$").all()
    return bool(is_measure.all() and not is_code and len(after.unique()) <= 5)
