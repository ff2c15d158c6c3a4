"""Array types, and the small rules that keep results equal from machine to machine."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
BoolArray = NDArray[np.bool_]

BLOCK_SIZE = 2**20


def row_blocks(n_rows: int, n_columns: int, size: int = BLOCK_SIZE) -> Iterator[slice]:
    """Yield slices of rows that hold about ``size`` numbers each."""
    step = max(1, size // max(1, n_columns))
    return (slice(start, start + step) for start in range(0, n_rows, step))


def varying_columns(X: FloatArray) -> BoolArray:
    """Mark the columns whose range is more than rounding noise."""
    return np.ptp(X, axis=0) > 1e-14 * np.abs(X).max(axis=0)


def _tied(scores: FloatArray) -> tuple[FloatArray, BoolArray]:
    """Return each row's maximum, and mark the scores that only rounding separates from it."""
    top = scores.max(axis=-1, keepdims=True)
    return top, scores >= top - 1e-9 * np.abs(scores).max(axis=-1, keepdims=True)


def level_ties(scores: FloatArray) -> FloatArray:
    """Raise to the row's maximum every score that only rounding separates from it."""
    top, tied = _tied(scores)
    return np.where(tied, top, scores)


def first_max(scores: FloatArray) -> IntArray:
    """Return the position of the largest of each row's finite scores; in a tie, the first."""
    return _tied(scores)[1].argmax(axis=-1)


def group_rows(rows: NDArray) -> tuple[IntArray, IntArray]:
    """Number the distinct rows in the order of their bytes.

    Returns the first row of each group, and the group of each row.
    """
    if rows.shape[1] == 0:
        return np.zeros(1, dtype=np.intp), np.zeros(len(rows), dtype=np.intp)
    keys = np.ascontiguousarray(rows).view(f"S{rows.shape[1] * rows.itemsize}").ravel()
    order = keys.argsort(kind="stable")
    keys, group = keys[order], np.empty_like(order)
    starts = np.concatenate([[True], keys[1:] != keys[:-1]])
    group[order] = starts.cumsum() - 1
    return order[starts], group


def sort_keys(rows: FloatArray) -> NDArray:
    """Return integers whose bytes sort as the values do, so that units change no order."""
    bits = np.where(np.isnan(rows), np.nan, rows + 0.0).view(np.int64)
    bits ^= (bits >> 63) | np.int64(-(2**63))
    return bits.astype(">i8")


def merge_rows(rows: FloatArray, weights: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return one index per distinct row, in a canonical order, and its total weight."""
    first, group = group_rows(sort_keys(rows))
    return first, np.bincount(group, weights).astype(float)


def group_sums(values: FloatArray, group: IntArray, weights: FloatArray, n: int) -> FloatArray:
    """Return the weighted sum of the rows in each of ``n`` groups."""
    return sparse.csc_array((weights, group, np.arange(len(group) + 1)), (n, len(group))) @ values


def group_means(values: FloatArray, group: IntArray, weights: FloatArray) -> FloatArray:
    """Return the weighted mean of the rows in each group (Eq. 4)."""
    mass = np.bincount(group, weights)
    # Offsets from a member keep the digits of data far from zero, and equal rows exact.
    member = np.empty((len(mass), values.shape[1]))
    member[group] = values
    return member + group_sums(values - member[group], group, weights, len(mass)) / mass[:, None]


def softmax(logits: FloatArray) -> FloatArray:
    """Return probabilities whose largest entry is where the largest logit is."""
    rows, winner = np.arange(len(logits)), logits.argmax(axis=1)
    odds = np.exp(logits - logits[rows, winner][:, None])
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    # Rounding can erase a tiny lead.
    probabilities[rows, winner] = np.nextafter(probabilities[rows, winner], 1)
    return probabilities
