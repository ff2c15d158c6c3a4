"""Fitted models as a ZIP archive of a JSON header and NumPy arrays. Loading runs no code."""

import io
import json
import math
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from rbflab.core.errors import InputError
from rbflab.core.parameters import function_name
from rbflab.saving import auto, lab, tables
from rbflab.saving.records import Record
from rbflab.tables.files import MAX_BYTES, atomic_write, check_limit, reading

FORMAT, FORMAT_VERSION = "rbflab-model", 2
HEADER, MAX_HEADER_BYTES = "header.json", 200_000_000
LAYERS = lab, tables, auto
TYPES = {name: stored for layer in LAYERS for name, stored in layer.TYPES.items()}
NAMES = {stored.cls: name for name, stored in TYPES.items()}


def save(model: BaseEstimator, path: str | Path) -> None:
    """Write a fitted rbflab estimator. The same model always gives the same bytes."""
    name = type(model).__name__
    if type(model) not in NAMES or not isinstance(model, BaseEstimator):
        raise InputError(f"Cannot save a {name}. Give one of rbflab's own estimators.")
    if not hasattr(model, "n_features_in_"):
        raise InputError(f"This {name} is not fitted. Call fit before save.")
    arrays: list[np.ndarray] = []
    content = {"format": FORMAT, "format_version": FORMAT_VERSION, "model": _encode(model, arrays)}
    header = json.dumps(content, allow_nan=False)
    if (
        len(header) > MAX_HEADER_BYTES
        or len(header) + sum(a.nbytes + 256 for a in arrays) > MAX_BYTES
    ):
        raise InputError("The model is too large to be loaded again. Fit one with fewer nodes.")
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        # The lightest compression already shrinks ramps and indicators to a third.
        write = partial(archive.writestr, compress_type=zipfile.ZIP_DEFLATED, compresslevel=1)
        write(zipfile.ZipInfo(HEADER), header)
        for number, array in enumerate(arrays):
            np.lib.format.write_array(member := io.BytesIO(), array, allow_pickle=False)
            write(zipfile.ZipInfo(f"{number}.npy"), member.getbuffer())


def load(path: str | Path) -> Any:
    """Read a model written by :func:`save`. Its predictions are the same to the last bit."""
    with reading(path), Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read(archive)
        except InputError:
            raise
        except Exception as error:  # damage surfaces anywhere in ZIP, JSON and NumPy
            raise InputError(
                "not an rbflab model, or a truncated or damaged one. "
                "Give a complete file written by `rbflab fit` or rbflab.save."
            ) from error


def _read(archive: zipfile.ZipFile) -> BaseEstimator:
    check_limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes unpacked")
    check_limit(archive.getinfo(HEADER).file_size, MAX_HEADER_BYTES, "bytes of header")
    header = json.loads(archive.read(HEADER))
    if header["format"] != FORMAT:
        raise ValueError("another program's archive")
    if header["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"the model has format version {header['format_version']}, newer than the "
            f"version {FORMAT_VERSION} that this release reads. Upgrade rbflab."
        )
    arrays = []
    for number in range(len(archive.infolist()) - 1):
        with archive.open(f"{number}.npy") as member:
            arrays.append(np.lib.format.read_array(member, allow_pickle=False))
    model = _build(_decode(header["model"], arrays), header["format_version"])
    if not isinstance(model, BaseEstimator) or not hasattr(model, "n_features_in_"):
        raise ValueError("no fitted estimator")
    return model


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """Return ``value`` as JSON. What JSON lacks becomes an object whose key names the type."""

    def each(items: Any) -> list[Any]:
        return [_encode(item, arrays) for item in items]

    match value:
        case np.generic():
            return {"scalar": _encode(np.asarray(value), arrays)}
        case float() if not math.isfinite(value):
            return {"float": str(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return each(value)
        case tuple():
            return {"tuple": each(value)}
        case dict():
            return {"dict": [each(pair) for pair in value.items()]}
        case np.ndarray() if value.dtype == object:
            return {"objects": each(value.flat), "shape": value.shape}
        case np.ndarray():
            # BLAS rounds differently for another memory order, so keep it.
            arrays.append(value if value.flags.forc else value.copy(order="K"))
            return {"array": len(arrays) - 1}
        case sparse.csr_array():
            return {"sparse": each([value.data, value.indices, value.indptr]), "shape": value.shape}
        case np.random.RandomState():
            return {"random_state": each(value.get_state())}
        case _ if name := NAMES.get(type(value)):
            parameters = value.get_params(deep=False) if isinstance(value, BaseEstimator) else ()
            state = value.__getstate__()
            fields = [field for field in (*parameters, *TYPES[name].fields) if field in state]
            return {"class": name, "state": {f: _encode(state[f], arrays) for f in fields}}
    if callable(value):
        raise InputError(
            f"Cannot save the function {function_name(value)!r}: a model file holds no code. "
            "Refit with the arrays centers_ and widths_ in its place, or use pickle."
        )
    raise InputError(
        f"Cannot save a model that holds a {type(value).__name__}. "
        "Use numbers, text, lists and NumPy arrays for its parameters and labels."
    )


def _decode(value: Any, arrays: list[np.ndarray]) -> Any:
    match value:
        case list():
            return [_decode(item, arrays) for item in value]
        case {"scalar": array}:
            return _decode(array, arrays)[()]
        case {"float": text}:
            return float(text)
        case {"tuple": items}:
            return tuple(_decode(items, arrays))
        case {"dict": pairs}:
            return dict(_decode(pairs, arrays))
        case {"objects": items, "shape": shape}:
            return np.fromiter(_decode(items, arrays), object, len(items)).reshape(shape)
        case {"array": number}:
            return arrays[number]
        case {"sparse": parts, "shape": shape}:
            matrix = sparse.csr_array(tuple(_decode(parts, arrays)), tuple(shape))
            matrix.check_format()  # SciPy's compiled code trusts the indices.
            return matrix
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(tuple(_decode(state, arrays)))
            return generator
        case {"class": name, "state": state}:
            return Record(name, {key: _decode(state[key], arrays) for key in state})
        case dict():
            raise ValueError("an unknown type")
    return value


def _build(value: Any, version: int) -> Any:
    """Turn the records of a file of that format into objects of today's."""
    for step in range(version, FORMAT_VERSION):
        value = _walk(value, partial(_migrate, step))
    return _walk(value, _instance)


def _walk(value: Any, change: Callable[[Record], Any]) -> Any:
    """Replace every record by what ``change`` makes of it, the innermost first."""
    match value:
        case Record():
            return change(Record(value.name, _walk(value.state, change)))
        case list() | tuple():
            return type(value)(_walk(item, change) for item in value)
        case dict():
            return {key: _walk(item, change) for key, item in value.items()}
    return value


def _migrate(version: int, record: Record) -> Record:
    name = record.name
    for layer in LAYERS:
        if migration := layer.MIGRATIONS.get((version, name)):
            migration(record)
    return record


def _instance(record: Record) -> Any:
    cls = TYPES[record.name].cls
    if not issubclass(cls, BaseEstimator):
        return cls(**record.state)
    # An estimator starts from its defaults, so that old files get any newer parameters.
    model = cls()
    for name, value in record.state.items():
        if name.startswith("__") or hasattr(cls, name):
            raise ValueError("state that would hide a method")
        setattr(model, name, value)
    return model
