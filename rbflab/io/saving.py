"""Fitted models as a ZIP archive of a JSON header and NumPy arrays. Loading runs no code."""

import json
import math
import zipfile
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from rbflab import core, models
from rbflab.common import InputError
from rbflab.io.files import MAX_BYTES, atomic_write, check_limit, reading

FORMAT, FORMAT_VERSION = "rbflab-model", 1
HEADER, MAX_HEADER_BYTES = "header.json", 200_000_000


def save(model: BaseEstimator, path: str | Path) -> None:
    """Write a fitted rbflab estimator. The same model always gives the same bytes."""
    name = type(model).__name__
    if _classes().get(name) is not type(model) or not isinstance(model, BaseEstimator):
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
        archive.writestr(zipfile.ZipInfo(HEADER), header)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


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
    model = _decode(header["model"], arrays)
    if not isinstance(model, BaseEstimator) or not hasattr(model, "n_features_in_"):
        raise ValueError("no fitted estimator")
    return model


@cache
def _classes() -> dict[str, type]:
    """Return all that a file may name: the estimators and dataclasses of core and models."""
    modules = [
        import_module(module.name)
        for package in (core, models)
        for module in walk_packages(package.__path__, f"{package.__name__}.")
    ]
    return {
        name: value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and (is_dataclass(value) or issubclass(value, BaseEstimator))
    }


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
        case np.random.RandomState():
            return {"random_state": each(value.get_state())}
        case _ if _classes().get(type(value).__name__) is type(value):
            names = [f.name for f in fields(value)] if is_dataclass(value) else vars(value)
            state = {name: _encode(getattr(value, name), arrays) for name in names}
            return {"class": type(value).__name__, "state": state}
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
        case {"random_state": state}:
            generator = np.random.RandomState()
            generator.set_state(tuple(_decode(state, arrays)))
            return generator
        case {"class": name, "state": state}:
            return _build(_classes()[name], {key: _decode(state[key], arrays) for key in state})
        case dict():
            raise ValueError("an unknown type")
    return value


def _build(cls: type, state: dict[str, Any]) -> Any:
    if any(name.startswith("__") or callable(getattr(cls, name, None)) for name in state):
        raise ValueError("state that would hide a method")
    if is_dataclass(cls) and set(state) != {f.name for f in fields(cls)}:
        raise ValueError("other fields")
    # An estimator starts from its defaults, so that old files get any newer parameters.
    instance = cls() if issubclass(cls, BaseEstimator) else object.__new__(cls)
    for name, value in state.items():
        object.__setattr__(instance, name, value)
    return instance
