"""Numbers as people write them: either decimal mark, grouped digits, units, signs and flags."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from babel.numbers import is_currency

from rbflab.tables.cells import (
    COMMON_GAPS,
    DASHES,
    Text,
    among,
    characters,
    matches,
    parts,
    substitute,
)

FIGURE = (
    r"^(?P<sign>[-+]?) ?(?P<before>[^-+\d]*?) ?(?P<inner>[-+]?)"
    r"(?P<digits>(?:\d(?:[\d.,' ]*\d)?[.,]?|[.,]\d+)(?:[eE][-+]?\d+)?) ?(?P<after>.*)$"
)
# Such as km/h or sq ft; and in the second line, mm Hg, Mio. € or a mark for inches.
UNIT = (
    r"^[\pL\p{Sc}%‰°/][\pL\p{Sc}%°/²³.·^]{0,11}([23]|/\d+[\pL]+)?( [\p{Ll}]{1,6}\.?)?$"
    r"|^([\p{Ll}]{1,3}|°|M(io|rd)\.?) [\pL\p{Sc}]{1,3}(-?\d)?$|^[\"']$"
)
NO_CENTS = r"(\d)[.,]-+$"
FOOTNOTE = r"([\d%]) ?(\([a-zA-Z]{1,3}\)|\[[a-z]+\]|[*†‡]+)$"
FLAG = r"([\d%])( [bcdefinprsuvz]{1,3}| ?[EPR]|[epr])$"  # provisional, estimated, revised, ...
NEGATIVE = r"^([^\d(]*)\((.*\d.*)\)$|^(.*\d)-$"
is_multiple = re.compile(r"(?i)\W*(%|‰|k|mn|bn|mio\.?|(?-i:[MB])|thousand|[mb]illion)\W*").fullmatch


def plain_mark(cells: Sequence[str]) -> str | None:
    """Return the decimal mark that bare numbers prove, "" if they are whole, or else None."""
    text = "\n".join(cell for cell in cells if cell not in COMMON_GAPS) + "\n"
    for mark in ("", ".", ","):
        fraction = rf"([{mark}]\d+)?([eE][-+]?\d+)?" * bool(mark)
        if re.fullmatch(rf"(-?(0|[1-9]\d{{0,17}}){fraction}\n)++", text):
            # 1.234 may be a thousand, and 11.2020 a month.
            proof = re.search(r"[.,](?!(19|20)\d\d\n)(\d\d?|\d{4,})\n|\b0[.,]", text)
            return mark if proof or not mark else None
    return None


def is_money(unit: str) -> bool:
    """Tell whether a unit is a currency."""
    short = unit.rstrip(".") in ("kr", "Rs", "Rp", "RM", "Fr", "zł", "Kč", "Ft", "lei")
    signed = matches(pa.array([unit]), r"^[A-Z]{0,3}\p{Sc}( ?[A-Z]{2,3})?$")[0]
    return bool(short or signed or is_currency(unit))


def _narrowed(pattern: str, text: Text) -> str:
    """Spare ASCII text the Unicode letters in a pattern's brackets, which are slow to compile."""
    is_ascii = characters(text).isascii()
    return pattern.replace(r"\pL", "A-Za-z").replace(r"\p{Ll}", "a-z") if is_ascii else pattern


def are_units(text: Text) -> np.ndarray:
    """Tell which cells name a unit."""
    return matches(text, _narrowed(UNIT, text))


def read_numbers(text: Text, has_flags: bool = False) -> tuple[dict[str, np.ndarray], str]:
    """Return the values under each decimal mark, NaN where one does not fit, and their unit.

    ``has_flags`` says that the column has no unit, so that a letter can only be a flag.
    """
    unit = ""
    if characters(text).translate(None, b"0123456789.,+-") or matches(text, r".-").any():
        text = substitute(text, (f"[{DASHES}]", "-"), ("\u2019", "'"), (FOOTNOTE, r"\1"))
        text = substitute(text, (NO_CENTS, r"\1"), (NEGATIVE, r"-\1\2\3"))
        if has_flags or _letters_are_flags(text.drop_null()):
            text = substitute(text, (FLAG, r"\1"))
        text, unit = _strip_unit(text)
    return {mark: _digits(text, mark) for mark in ".,"}, unit


def split_units(text: Text) -> tuple[Text, Text, Text]:
    """Return each cell's signed digits, and what stands before and after them."""
    sign, before, inner, digits, after = parts(text, FIGURE)
    return pc.binary_join_element_wise(sign, inner, digits, ""), before, after


def _letters_are_flags(text: Text) -> bool:
    """Tell flags from a unit, which would follow every number and never vary."""
    flagged = matches(text, FLAG)
    if flagged.all():
        return len(substitute(text, (r".*\d ?", "")).unique()) > 1
    return bool(flagged.any() and matches(text, r"[\d%]$").any())


def _strip_unit(text: Text) -> tuple[Text, str]:
    """Return the digits of the cells that have the column's unit, and that unit."""
    digits, before, after = split_units(text)
    prefixes = [prefix for prefix in before.drop_null().unique().to_pylist()[:100] if prefix]
    # Letters before a number make a code, as in "Ward 3", unless they are money or it has cents.
    has_cents = matches(digits.drop_null(), r"[.,]\d\d$").all()
    symbol = r"[^\0-~]|[a-zA-Z]{1,3}" if has_cents else r"[^\0-~]"
    if len(prefixes) != 1 or not re.fullmatch(symbol, prefixes[0]):
        prefixes = list(filter(is_money, prefixes))
    fits = among(before, ["", *prefixes]) & (among(after, [""]) | are_units(after))
    singular = substitute(after, (_narrowed(r"^([\pL]{2,})s$", after), r"\1"))
    units = pc.if_else(fits, pc.binary_join_element_wise(before, singular, ""), None)
    counts = {c["values"]: c["counts"] for c in units.drop_null().value_counts().to_pylist()}
    unit = max(sorted(counts.keys() - {""}), key=counts.__getitem__, default="")
    is_bare = among(units, [""])
    is_zero = is_bare & matches(digits, r"^[-+0.,]+$")
    n_against = (is_bare & ~is_zero).sum() if unit == "%" else is_bare.sum() + 1
    if not unit or (counts[unit] < n_against and not is_money(unit)):
        return pc.if_else(is_bare, digits, None), ""
    # Beside 5% or 5k, a bare 5 may be on either scale.
    is_read = among(units, [unit]) | (is_zero if is_multiple(unit) else is_bare)
    return pc.if_else(is_read, digits, None), unit


def _digits(text: Text, mark: str) -> np.ndarray:
    groups, raw = ", '" if mark == "." else ". '", characters(text)
    whole = rf"(\d+|[1-9]\d{{0,2}}([{groups}]\d{{2,3}})*[{groups}]\d{{3}})"
    fits = matches(text, rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$")
    text = pc.if_else(fits, text, None)
    for old, new in [*((group, "") for group in groups), (",", ".")]:
        text = pc.replace_substring(text, old, new) if old.encode() in raw else text
    values = np.asarray(text.cast("double"))
    return np.where(np.isfinite(values), values, np.nan)
