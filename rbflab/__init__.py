"""Radial-basis-function networks that build themselves."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rbflab.io.saving import load, save
    from rbflab.io.tables import read_table
    from rbflab.models.auto import AutoRBFClassifier, AutoRBFRegressor
    from rbflab.models.lattice import LatticeClassifier
    from rbflab.models.rbf import RBFClassifier, RBFRegressor
    from rbflab.study.datasets import load_dataset

__all__ = [
    "AutoRBFClassifier",
    "AutoRBFRegressor",
    "LatticeClassifier",
    "RBFClassifier",
    "RBFRegressor",
    "load",
    "load_dataset",
    "read_table",
    "save",
]

# Imported on first use, so that the command starts without a numerical library.
_HOMES = {
    "AutoRBFClassifier": "models.auto",
    "AutoRBFRegressor": "models.auto",
    "LatticeClassifier": "models.lattice",
    "RBFClassifier": "models.rbf",
    "RBFRegressor": "models.rbf",
    "load": "io.saving",
    "load_dataset": "study.datasets",
    "read_table": "io.tables",
    "save": "io.saving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rbflab' has no attribute {name!r}")
    return getattr(import_module(f"rbflab.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
