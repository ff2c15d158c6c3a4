"""A job: one notebook, its parameters, and all else that decides its results."""

import hashlib
import json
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
from rbflab.batch.paths import is_relative, locate, quoted_files
from rbflab.bundle import bundled

OUTPUT = "output"


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file or of a folder's content, or "" if there is neither."""
    if path.is_dir():
        files = sorted(filter(Path.is_file, path.rglob("*")))
        return _digest([(file.relative_to(path).as_posix(), checksum(file)) for file in files])
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Job:
    """A notebook to run.

    ``parameters`` are as the user gave them; in ``arguments``, paths are absolute. ``inputs`` are
    the files and folders that the job names. It reaches ``copies`` among them by relative paths,
    so each run gets its own.
    """

    notebook: Notebook
    parameters: dict[str, Any]
    arguments: dict[str, Any]
    inputs: list[Path]
    copies: list[Path] = field(default_factory=list)
    label: str = ""
    index: str = "../../../index.html"  # The results page, as seen from the run's own folder.
    checksum: Callable[[Path], str] = checksum
    own_page: bool = True  # Whether a run that succeeds leaves a page in its own folder.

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
        data |= {str(path): path for path in self.inputs}
        cells = [cell.source for cell in self.notebook.node.cells]
        return {
            "parameters": self.notebook.defaults | self.parameters,
            "data": {name: self.checksum(path) for name, path in data.items()},
            "code": _digest([cells, sorted(map(self.checksum, modules))]),
            "versions": _versions(),
        }

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the parameters and code. For the data, see :meth:`has_data_of`."""
        code = self.provenance["code"], self.provenance["versions"]
        return _digest([self.notebook.name, sorted(self.parameters.items()), code])[:12]

    def has_data_of(self, record: dict[str, Any]) -> bool:
        """Whether a past run read today's data. A log or cache that it wrote to is not data."""
        return all(
            record["data"].get(name) == sha
            or any(Path(path).is_relative_to(name) for path in record["wrote"])
            for name, sha in self.provenance["data"].items()
        )


def plan(
    notebook: Notebook,
    typed: dict[str, Any],
    base: Path,
    checksum: Callable[[Path], str] = checksum,
) -> Job:
    """Return a checked job. Paths in ``typed`` start from ``base``, others from the notebook.

    Jobs planned together can share a caching ``checksum``, so that each file is read once.
    """
    home, parameters = notebook.path.parent, convert(typed, notebook)
    code = "\n".join(cell.source for cell in notebook.node.cells if cell.cell_type == "code")
    files = quoted_files(code, home)
    copies = [path for text, path in files.items() if is_relative(text)]
    inputs = list(files.values())
    arguments = locate(parameters, base, inputs, leave=[])
    defaults = {k: v for k, v in notebook.defaults.items() if k not in (*parameters, "output_dir")}
    located = locate(defaults, home, inputs, leave=copies)
    arguments |= {name: value for name, value in located.items() if value != defaults[name]}
    # Users' own notebooks may mean something else by `datasets`.
    if "datasets" in parameters and re.search(r"load_dataset|study_sets|run_experiment", code):
        _check_datasets(json.dumps(arguments["datasets"]), tuple(map(checksum, inputs)))
    return Job(notebook, parameters, arguments, inputs, copies, checksum=checksum)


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
