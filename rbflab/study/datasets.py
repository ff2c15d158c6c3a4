"""The bundled benchmarks, and a user's table in the same form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from rbflab.common import InputError, bundled, suggest

# Name: training rows (our choice) and credit. data/README.md has the origins and defects.
CATALOGUE = {
    "iris": (45, "R. A. Fisher"),
    "wine": (60, "M. Forina et al."),
    "glass": (109, "B. German"),
    "segmentation": (210, "Vision Group, University of Massachusetts"),
    "vehicle": (424, "Turing Institute, Glasgow, Scotland"),
    "heart": (70, "Statlog project"),
    "liver": (200, "BUPA Medical Research and R. Forsyth"),
    "breast_cancer": (300, "W. H. Wolberg, University of Wisconsin Hospitals"),
    "ionosphere": (100, "V. Sigillito"),
    "satellite": (4435, "A. Srinivasan, University of Strathclyde"),
    "letter": (16000, "D. J. Slate"),
    "shuttle": (43500, "J. Catlett, University of Sydney"),
}
LARGE = ("satellite", "letter", "shuttle")
BENCHMARKS = tuple(name for name in CATALOGUE if name not in LARGE)
MAX_CLASSES = 100


@dataclass(frozen=True, eq=False)
class Dataset:
    """A classification table: features ``X``, labels ``y`` and how many rows train.

    For satellite, letter and shuttle, the customary training set is the first ``n_train`` rows.
    """

    name: str
    X: pd.DataFrame
    y: pd.Series
    n_train: int
    credit: str
    n_unlabelled: int = 0


def load_dataset(name: str) -> Dataset:
    """Return a bundled set by name, or a user's table given as ``"path/to/file.csv:target"``.

    Two thirds of a user's rows train. Rows with no target are left out and counted.
    """
    if not isinstance(name, str):
        raise InputError(f"Data set {name!r} is not text. Give a name or 'file.csv:target'.")
    if name in CATALOGUE:
        n_train, credit = CATALOGUE[name]
        path = bundled("data") / f"{name}.csv{'.gz' * (name in LARGE)}"
        frame = pd.read_csv(path)
        X, y = frame.drop(columns="class").astype(float), frame["class"]
        return Dataset(name, X, y, n_train, f"{credit}; UCI Machine Learning Repository")
    file, _, target = name.rpartition(":")
    if not file or not target:
        raise InputError(
            f"Unknown data set {name!r}. {suggest(name, CATALOGUE)} "
            "For your own table, write 'file.csv:target'."
        )
    return _load_file(Path(file), target)


def load_datasets(entries: Sequence[str]) -> list[Dataset]:
    """Load a notebook's ``datasets``. Files of one name are told apart by a number."""
    if isinstance(entries, str) or not entries:
        raise InputError(f"datasets is {entries!r}. Give a list of one or more, such as ['iris'].")
    loaded: dict[str, Dataset] = {}
    for position, entry in enumerate(entries, start=1):
        data = load_dataset(entry)
        if entries.count(entry) > 1:
            raise InputError(f"datasets lists {entry!r} more than once. List each set once.")
        name = f"{data.name} ({position})" if data.name in loaded else data.name
        loaded[name] = replace(data, name=name)
    return list(loaded.values())


def _load_file(path: Path, target: str) -> Dataset:
    from rbflab.io.tables import read_labelled  # The bundled sets need none of its readers.

    X, y, n_unlabelled = read_labelled(path, target)
    n_classes = y.nunique()
    if n_classes < 2:
        raise InputError(f"{path}: column {target!r} has a single class. Choose another target.")
    if n_classes > min(MAX_CLASSES, len(y) / 4):
        raise InputError(
            f"{path}: column {target!r} has {n_classes} values in {len(y)} rows, but the study "
            f"needs classes: at most {MAX_CLASSES}, with four rows each on average. "
            "For a numeric target, use `rbflab report`."
        )
    name = f"{path.name}:{y.name}"
    return Dataset(name, X, y, 2 * len(y) // 3, "Your table", n_unlabelled)
