"""The runner: jobs side by side on a fixed number of cores, with progress, and resumable."""

import json
import os
import shutil
import sys
import time
from collections import deque
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

from joblib import cpu_count
from tqdm import tqdm

from rbflab.batch.folder import uninterrupted
from rbflab.batch.job import OUTPUT, Job, checksum
from rbflab.batch.kernel import execute
from rbflab.study import channel

RECORD = "rbflab-run.json"
# How often a log file, which cannot hold a bar, hears from a long run.
LOG_SECONDS = 30


@dataclass
class Run:
    """A job that has ended: its folder, and the record kept there."""

    job: Job
    folder: Path
    record: dict[str, Any]

    @property
    def outputs(self) -> dict[str, Path]:
        """The files that the notebook wrote, by their names within its output folder."""
        names = sorted(self.record["files"].keys() - {"notebook.ipynb", "notebook.html"})
        return {name.removeprefix(f"{OUTPUT}/"): self.folder / name for name in names}

    @property
    def summary(self) -> dict[str, Any]:
        """What a manifest says of the run."""
        return {key: value for key, value in self.record.items() if key not in ("items", "wrote")}

    @property
    def failure(self) -> str:
        error, page = self.record["error"], self.folder / "notebook.html"
        return error and f"{self.job.label} failed: {error.rstrip('.')}. See {page}"


def run_jobs(
    jobs: list[Job], store: Path, scratch: Path, cores: int | None, scheduler: str | None
) -> list[Run]:
    """Run each job that has no finished run under ``store``. A failure stops no other job."""
    folders = [store / f"{job.notebook.name}-{job.fingerprint}" for job in jobs]
    runs = [Run(job, f, _finished(job, f)) for job, f in zip(jobs, folders, strict=True)]
    queue = deque(run for run in runs if not run.record)
    if done := len(runs) - len(queue):
        say(f"{done} of {len(runs)} already finished with these parameters, data and code")
    cores = cores or cpu_count()
    share = cores // min(cores, len(queue) or 1)
    running: dict[Future[None], tuple[Run, Path]] = {}
    with _Progress(queue) as progress, ThreadPoolExecutor(cores) as pool:
        try:
            while queue or running:
                while queue and len(running) < cores:
                    with uninterrupted():
                        run, private = queue.popleft(), Path(mkdtemp(prefix="rbflab-"))
                        future = pool.submit(_run, run, scratch, private, share, scheduler or "")
                        running[future] = run, private
                # As jobs end, the experiments of the others take over their cores.
                for _, private in running.values():
                    channel.send("cores", str(cores // len(running)), private)
                progress.show(list(running.values()))
                for future in wait(running, 0.25, FIRST_COMPLETED).done:
                    future.result()
                    progress.finish(running[future][0])
                    shutil.rmtree(running.pop(future)[1], ignore_errors=True)
        finally:
            with uninterrupted():
                for _, private in running.values():
                    channel.send("stop", "now", private)
                wait(running)
                for _, private in running.values():
                    shutil.rmtree(private, ignore_errors=True)
    return runs


def _run(run: Run, scratch: Path, private: Path, cores: int, scheduler: str) -> None:
    # A folder for each attempt, since a kernel of a killed run may still be writing. It mirrors
    # the way to the notebook, so that "../data.csv" leads to a copy as well.
    root = Path(mkdtemp(dir=scratch)).resolve()
    work = root.joinpath(*run.job.notebook.path.parts[1:-1])
    work.mkdir(parents=True, exist_ok=True)
    copies = {root.joinpath(*path.parts[1:]): path for path in run.job.copies}
    for copy, path in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    untouched = {(copy, copy.stat().st_mtime_ns) for copy in copies}
    record = execute(run.job, work, private, cores, scheduler)
    if channel.receive("stop", private):
        return
    record["files"] = {}
    for path in sorted(filter(Path.is_file, root.rglob("*"))):
        if (path, path.stat().st_mtime_ns) not in untouched:
            name = Path(os.path.relpath(path, work)).as_posix().replace("../", "up/")
            record["files"][name] = checksum(path)
            (run.folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(path, run.folder / name)
    shutil.rmtree(root)
    text = json.dumps(record, indent=1, default=repr)
    (run.folder / RECORD).write_text(text, encoding="utf-8")
    run.record = json.loads(text)


def _finished(job: Job, folder: Path) -> dict[str, Any]:
    """Return the record of a successful run on the same data, with its files intact, or nothing."""
    with suppress(OSError, ValueError):
        record = json.loads((folder / RECORD).read_bytes())
        intact = all(checksum(folder / name) == sha for name, sha in record["files"].items())
        if intact and not record["error"] and job.has_data_of(record):
            return record
    return {}


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


class _Progress(tqdm):
    """A bar over all cells on a terminal; elsewhere, a line now and then."""

    def __init__(self, runs: deque[Run]) -> None:
        total = sum(len(run.job.notebook.node.cells) for run in runs)
        look = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
        super().__init__(total=total, bar_format=look, disable=None, leave=False)
        self.cells_done, self.next_line = 0, 0.0

    def show(self, running: list[tuple[Run, Path]]) -> None:
        self.n, states = self.cells_done, []
        for run, private in running:
            total = len(run.job.notebook.node.cells)
            cell = min(int(channel.receive("cell", private) or 0), total)
            task = channel.receive("progress", private)
            states.append(f"{run.job.label}: cell {cell}/{total} {task}".strip())
            self.n += cell
        if not self.disable:
            self.set_description_str("; ".join(states))
        elif time.monotonic() > self.next_line:
            self.next_line = time.monotonic() + LOG_SECONDS
            say(f"Running {'; '.join(states)}")

    def finish(self, run: Run) -> None:
        self.cells_done += len(run.job.notebook.node.cells)
        say(run.failure or f"{run.job.label} finished in {run.record['seconds']:.0f} s")
