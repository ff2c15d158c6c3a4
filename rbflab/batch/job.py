"""A job: one notebook, its parameters, and a fingerprint of all that decides its results."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import requires, version
from pathlib import Path
from typing import Any

from rbflab.batch.notebook import Notebook
from rbflab.batch.parameters import convert
from rbflab.common import bundled

OUTPUT = "output"


def checksum(path: Path) -> str:
    """Return a file's SHA-256, or an empty string if there is no such file."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Job:
    """``parameters`` are as the user gave them; in ``arguments``, paths are absolute."""

    notebook: Notebook
    parameters: dict[str, Any]
    arguments: dict[str, Any]
    inputs: list[Path] = field(default_factory=list)
    label: str = ""
    checksum: Callable[[Path], str] = checksum

    def __post_init__(self) -> None:
        self.label = self.label or self.notebook.name
        if self.notebook.defaults.get("output_dir", OUTPUT) != OUTPUT:
            self.arguments["output_dir"] = OUTPUT

    @cached_property
    def provenance(self) -> dict[str, Any]:
        """Everything that the results depend on, as far as it can be known beforehand."""
        home, package = self.notebook.path.parent, Path(__file__).parents[1]
        # A notebook may import the modules and packages that lie beside it.
        packages = [package, *(marker.parent for marker in home.glob("*/__init__.py"))]
        modules = [*home.glob("*.py"), *(path for p in packages for path in p.rglob("*.py"))]
        data = {path.name: path for path in sorted(bundled("data").glob("*.csv*"))}
        data |= {str(path.absolute()): path for path in self.inputs}
        cells = [cell.source for cell in self.notebook.node.cells]
        return {
            "parameters": self.notebook.defaults | self.parameters,
            "data": {name: self.checksum(path) for name, path in data.items()},
            "code": _digest([cells, sorted(map(self.checksum, modules))]),
            "versions": _versions(),
        }

    @cached_property
    def fingerprint(self) -> str:
        # The defaults are in the code, and a default set has no stable order.
        facts = self.provenance | {"parameters": sorted(self.parameters.items())}
        return _digest([self.notebook.name, facts])[:12]


def plan(
    notebook: Notebook,
    typed: dict[str, Any],
    base: Path,
    checksum: Callable[[Path], str] = checksum,
) -> Job:
    """Return a checked job. Paths in ``typed`` start from ``base``, defaults from the notebook.

    Jobs planned together can share a caching ``checksum``, so that each file is read once.
    """
    parameters = convert(typed, notebook)
    arguments: dict[str, Any] = {}
    inputs: list[Path] = []
    for name, value in (notebook.defaults | parameters).items():
        if name != "output_dir":
            located = _locate(value, base if name in parameters else notebook.path.parent, inputs)
            if name in parameters or located != value:
                arguments[name] = located
    # Users' own notebooks may mean something else by `datasets`.
    uses_ours = any(re.search(r"\bload_datasets?\b", c.source) for c in notebook.node.cells)
    if "datasets" in parameters and uses_ours:
        _check_datasets(json.dumps(arguments["datasets"]), tuple(map(checksum, inputs)))
    return Job(notebook, parameters, arguments, inputs, checksum=checksum)


def _locate(value: Any, base: Path, found: list[Path]) -> Any:
    """Make absolute each ``file.ext``, ``file.ext:column`` and ``folder/``, and note its files."""
    if isinstance(value, list):
        return [_locate(item, base, found) for item in value]
    if isinstance(value, dict):
        return {key: _locate(item, base, found) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    for name in value, value.rpartition(":")[0]:
        path = base / os.path.expanduser(name)  # noqa: PTH111
        # A bare word such as "svm" stays a word, even beside a file or folder of that name.
        is_file = os.path.isfile(path) and (name != value or re.search(r"[./]", name))  # noqa: PTH113
        if is_file or (os.path.isdir(path) and "/" in name and name.strip("./")):  # noqa: PTH112
            path = path.absolute()
            found += [path] if is_file else sorted(filter(Path.is_file, path.rglob("*")))
            return f"{path}{'/' * name.endswith('/')}{value.removeprefix(name)}"
    return value


@cache
def _check_datasets(entries: str, _checksums: tuple[str, ...]) -> None:
    """Load the data sets once, however many notebooks or combinations name them."""
    from rbflab.study.datasets import load_datasets

    load_datasets(json.loads(entries))


@cache
def _versions() -> dict[str, str]:
    needs = [need for need in requires("rbflab-slmp") or [] if ";" not in need]
    names = ["rbflab-slmp", *(re.split(r"[^\w.-]", need)[0] for need in needs)]
    return {"python": platform.python_version()} | {name: version(name) for name in names}


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
