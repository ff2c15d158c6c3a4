"""Executing one job through papermill, in a kernel of this interpreter."""

import json
import logging
import os
import subprocess
import sys
import time
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from papermill.execute import ERROR_MARKER_TAG
from papermill.translators import PythonTranslator

from rbflab.batch.guard import BUNDLED
from rbflab.batch.job import Job
from rbflab.batch.notebook import tagged
from rbflab.batch.page import notebook_page
from rbflab.bundle import bundled
from rbflab.study import channel

CORE_LIMITS = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS")),
    *("VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT"),
]
logging.getLogger("papermill").setLevel(logging.CRITICAL)  # We report failures ourselves, once.


def execute(job: Job, folder: Path, private: Path, cores: int, scheduler: str) -> dict[str, Any]:
    """Run a job with ``folder`` as its working folder, and leave the executed notebook there.

    Returns its record, whose ``error`` is empty on success. ``private`` is the channel.
    """
    started, start = datetime.now(UTC), time.monotonic()
    search_path = [str(job.notebook.path.parent), *os.getenv("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | dict.fromkeys(CORE_LIMITS, str(cores))
    environment |= {
        channel.FOLDER: str(private),
        channel.SCHEDULER: scheduler,
        BUNDLED: "yes" * (job.notebook.path.parent == bundled("notebooks")),
        # The user's IPython start-up files and plotting backend must not change the results.
        "IPYTHONDIR": str(private),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        "PYTHONPATH": os.pathsep.join(str(Path(p).absolute()) for p in search_path if p),
    }
    # papermill works on a copy, which it does not return after a failure.
    live = {"notebook": job.notebook.node}
    crash = ""

    def announce(cell: nbformat.NotebookNode, cell_index: int) -> None:
        channel.send("cell", str(cell_index), private)
        channel.send("cell id", cell.get("id", ""), private)

    try:
        papermill.execute_notebook(
            _with_arguments(job),
            None,
            kernel_name="python3",
            language="python",
            progress_bar=False,
            start_timeout=300,
            iopub_timeout=300,  # The default gives up on a busy machine after four seconds.
            record_timing=False,
            coalesce_streams=True,
            kernel_manager_class=_manager(folder, private, environment),
            on_notebook_start=live.update,
            on_cell_start=announce,
        )
    except papermill.PapermillExecutionError:
        pass  # The cell's own output says more.
    except RuntimeError as error:
        crash = f"the kernel died, perhaps for lack of memory ({error})"
    notebook = live["notebook"]
    if not (failure := _failure(notebook, crash) if notebook is not job.notebook.node else crash):
        # papermill marks even an error that the cell's tag allows.
        notebook.cells = [cell for cell in notebook.cells if not tagged(cell, ERROR_MARKER_TAG)]
    notebook.metadata.setdefault("papermill", {})["parameters"] = json.loads(
        json.dumps(job.arguments, default=repr)
    )
    nbformat.write(notebook, folder / "notebook.ipynb")
    if failure or job.own_page:
        (folder / "notebook.html").write_bytes(notebook_page(job, notebook, job.index, {}))
    return {
        "title": job.notebook.title,
        "error": failure,
        "started": started.isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - start, 1),
        "changed": job.parameters,
        **job.provenance,
        **{
            topic: [json.loads(line) for line in channel.receive(topic, private).splitlines()]
            for topic in ("items", "wrote")
        },
    }


class _Translator(PythonTranslator):
    """papermill's own turns the keys of a dict into text."""

    @classmethod
    def translate_dict(cls, val: dict[Any, Any]) -> str:
        pairs = (f"{cls.translate(key)}: {cls.translate(item)}" for key, item in val.items())
        return f"{{{', '.join(pairs)}}}"


def _with_arguments(job: Job) -> nbformat.NotebookNode:
    """Return the notebook with the job's arguments in a cell after its defaults."""
    node = nbformat.v4.upgrade(deepcopy(job.notebook.node))
    if job.arguments:
        place = next(i for i, cell in enumerate(node.cells) if tagged(cell, "parameters"))
        source, metadata = _Translator.codify(job.arguments), {"tags": ["injected-parameters"]}
        node.cells.insert(place + 1, nbformat.v4.new_code_cell(source, metadata=metadata))
    return node


def _manager(folder: Path, private: Path, environment: dict[str, str]) -> type:
    """Return a kernel manager that ignores installed kernels, which may be another Python's."""
    guard = [sys.executable, "-P", "-m", "rbflab.batch.guard", str(os.getpid())]

    class Manager(AsyncKernelManager):
        kernel_spec = KernelSpec(argv=[*guard, "-f", "{connection_file}"], language="python")

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.connection_file = str(private / "kernel.json")
            # Unlike a port, a socket file is closed to other users; but its path must be short.
            if os.name == "posix" and len(bytes(private)) < 90:
                self.transport, self.ip, self.cache_ports = "ipc", str(private / "k"), False
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            await super().start_kernel(**options | quiet | {"cwd": folder, "env": environment})

    return Manager


def _failure(notebook: nbformat.NotebookNode, crash: str) -> str:
    """Name the first cell that did not finish. papermill itself takes sys.exit(0) for success."""
    added = ("injected-parameters", ERROR_MARKER_TAG)
    cells = [cell for cell in notebook.cells if not any(tagged(cell, tag) for tag in added)]
    for number, cell in enumerate(cells, start=1):
        errors = [o for o in cell.get("outputs", []) if o.output_type == "error"]
        if errors and not tagged(cell, "raises-exception"):
            cause = f"{errors[0].ename}: {errors[0].evalue}".removeprefix("InputError: ")
        elif cell.metadata.papermill.get("exception"):
            cause = "the cell failed"
        elif crash and cell.metadata.papermill.get("start_time") == _last_start(cells):
            cause = crash
        else:
            continue
        first_line = cell.source.strip().partition("\n")[0]
        return f"cell {number} (`{first_line[:50]}`): {' '.join(cause.split())[:500]}"
    return crash


def _last_start(cells: list[nbformat.NotebookNode]) -> str:
    return max(cell.metadata.papermill.get("start_time") or "" for cell in cells)
