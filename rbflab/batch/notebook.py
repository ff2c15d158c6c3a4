"""Finding a notebook, and reading its title and default parameters."""

import ast
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from rbflab.bundle import bundled
from rbflab.core.errors import InputError, suggest

REPORT = "09_your_data"


@dataclass(frozen=True)
class Notebook:
    """A notebook as it was when read: editing the file does not disturb a batch under way."""

    path: Path
    node: nbformat.NotebookNode
    defaults: dict[str, Any]

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def title(self) -> str:
        first_line = self.node.cells[0].source.partition("\n")[0]
        is_title = self.node.cells[0].cell_type == "markdown" and first_line.startswith("# ")
        return first_line[2:].strip() if is_title else self.name


def bundled_notebooks() -> dict[str, Path]:
    """Return the numbered notebooks, in order, by name. The start page has nothing to run."""
    return {path.stem: path for path in sorted(bundled("notebooks").glob("[0-9]*.ipynb"))}


def find(word: str, base: Path = Path()) -> Notebook:
    """Return the notebook meant by ``3``, ``accuracy``, ``03_accuracy`` or a path from ``base``."""
    if word.endswith(".ipynb") and (base / word).is_file():
        return _read((base / word).resolve())
    known = bundled_notebooks()
    for name, path in known.items():
        number, _, topic = name.partition("_")
        if word.zfill(2) == number or word in (name, topic, path.name):
            return _read(path)
    cure = "There is no such file." if word.endswith(".ipynb") else suggest(word, known)
    raise InputError(f"Unknown notebook {word!r}. {cure}")


def copy_bundled(folder: Path) -> int:
    """Copy the notebooks into ``folder``, never over a file, and return how many were new."""
    copies = {folder / path.name: path for path in sorted(bundled("notebooks").glob("*.ipynb"))}
    new = [copy for copy in copies if not copy.exists()]
    for copy, path in copies.items():
        if copy not in new and copy.read_bytes() != path.read_bytes():
            raise InputError(f"{copy} differs from the bundled one. Move it, or use a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for copy in new:
        shutil.copyfile(copies[copy], copy)
    return len(new)


def tagged(cell: nbformat.NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def _read(path: Path) -> Notebook:
    try:
        node = nbformat.read(path, as_version=4)
        # A notebook that papermill wrote would otherwise keep the parameters of that run.
        node.cells = [cell for cell in node.cells if not tagged(cell, "injected-parameters")]
    except ValueError, AttributeError, TypeError, nbformat.ValidationError:
        raise InputError(f"{path} is not a readable notebook. Save it from Jupyter.") from None
    if not node.cells or node.metadata.get("kernelspec", {}).get("language", "python") != "python":
        raise InputError(f"{path} has no Python to run. Choose a Python notebook.")
    source = next((cell.source for cell in node.cells if tagged(cell, "parameters")), "")
    try:
        return Notebook(path, node, _defaults(source))
    except SyntaxError as error:
        raise InputError(
            f"{path}, parameters cell, line {error.lineno}: {error.msg}. Keep it to `name = value`."
        ) from None


def _defaults(source: str) -> dict[str, Any]:
    """Return the names that a cell assigns, with None for a value that is not a literal."""
    defaults: dict[str, Any] = {}
    for statement in ast.parse(source).body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=value)
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
            ):
                defaults[name] = None
                with suppress(ValueError):
                    defaults[name] = ast.literal_eval(value)
    return defaults
