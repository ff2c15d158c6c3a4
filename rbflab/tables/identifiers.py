"""Telling identifiers, which a model must not use, from measurements, categories and free text."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rbflab.core.arrays import FloatArray

ID_LIKE = "ID-like"
MIN_ROWS = 20  # In fewer, values differ by chance.
# These see a name as lower-case words.
names_an_id = re.compile(
    r"\b((user|customer|patient|order|row)?id|key|g?uid|uuid|pk)$|^id\b|^unnamed 0$|^row ?names?$"
).search
names_a_count = re.compile(
    r"^(|i|idx|index|level 0|obs|observation|record|case|line|serial|seq|counter|num|number)$"
    r"|^row\b|\b(no|nr|row)$"
).search
names_an_input = re.compile(
    r"\b(x\d*|t|time|year|month|week|day|hour|minute|second|period|age|dose|step|epoch|cycle|size"
    r"|depth|height|length|weight|speed|distance|position|temperature|angle|frequency"
    r"|wavelength)s?\b"
).search


def kind_of_words(counts: Mapping[str, int]) -> str:
    """Return "category", "text" or "ignored", given the number of rows that hold each value."""
    values = list(filter(None, counts))
    sizes = np.array([counts[value] for value in values])
    if len(values) <= MIN_ROWS or (sizes == 1).sum() < 0.3 * sizes.sum():
        return "category"
    sample = values[:: len(values) // 2000 + 1]
    words = [re.findall(r"\w*[^\W\d]\w*", text) for text in sample if " " in text]
    if sum(map(len, words)) >= 2.5 * len(sample):
        return "text"
    return "ignored" if len(values) > 0.95 * sizes.sum() else "category"


def is_counter(numbers: FloatArray) -> bool:
    """Tell whether the values are whole, nearly all different and densely packed."""
    return _are_serial(numbers) and bool(np.nanmax(numbers) - np.nanmin(numbers) < 3 * len(numbers))


def is_identifier(name: str, numbers: FloatArray, target: Any, is_alone: bool) -> bool:
    """Tell whether whole numbers only label the rows.

    A counter may as well be a year, a dose or the x of a curve. It is a label if its name says
    so, or if it does no more than number rows that were sorted by the target.
    """
    if not _are_serial(numbers):
        return False
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    if names_an_id(words):
        return True
    if is_alone or not is_counter(numbers):
        return False
    if names_a_count(words):
        return True
    are_years = np.nanmin(numbers) >= 1500 and np.nanmax(numbers) <= 2200
    if target is None or are_years or names_an_input(words):
        return False
    order = np.argsort(numbers)[: np.count_nonzero(~np.isnan(numbers))]
    return _is_sorted(np.asarray(target).reshape(len(numbers), -1)[order])


def _are_serial(numbers: FloatArray) -> bool:
    """Tell whether the values are whole and different, but for a rare gap or repeated row."""
    if len(numbers) <= MIN_ROWS or np.isinf(numbers).any() or (np.floor(numbers) < numbers).any():
        return False
    return len(pd.unique(numbers[~np.isnan(numbers)])) >= 0.98 * len(numbers)


def _is_sorted(target: np.ndarray) -> bool:
    """Tell whether classes come in blocks, or numbers in order but not along a smooth curve."""
    n_runs = 1 + (target[1:] != target[:-1]).any(axis=1).sum()
    if n_runs <= len(target) / 4:
        return bool(1 < n_runs == len(pd.DataFrame(target).drop_duplicates()))
    if target.dtype.kind not in "iuf":
        return False
    steps = np.diff(target[:, 0].astype(float))
    is_rough = np.median(np.abs(np.diff(steps))) > 0.3 * np.median(np.abs(steps))
    return bool(is_rough and ((steps >= 0).all() or (steps <= 0).all()))
