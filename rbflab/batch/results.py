"""``rbflab reproduce`` and ``rbflab report``: from notebooks to a folder of results."""

import json
import re
import shutil
from collections.abc import Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat

from rbflab.batch import paper
from rbflab.batch.folder import INDEX, MANIFEST, Folder, claim
from rbflab.batch.job import Job, plan
from rbflab.batch.notebook import REPORT, bundled_notebooks, find
from rbflab.batch.page import notebook_page, render, table_bytes, verdict_rows
from rbflab.batch.parameters import check_names
from rbflab.batch.runner import Run, run_jobs
from rbflab.core.errors import InputError
from rbflab.study.cluster import check_scheduler

VERDICTS = "figures/verdicts.csv"


def reproduce(
    notebooks: Sequence[str],
    out: Path,
    parameters: dict[str, str],
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Path:
    """Run the notebooks into ``out``, beside the results of others, and return the index page."""
    words = notebooks or [name for name in bundled_notebooks() if name != REPORT]
    books = list({book.path: book for book in map(find, words)}.values())
    names = [book.name for book in books]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two notebooks are named {twice[0]}. Rename one, or run them apart.")
    check_names(parameters, books)
    # The later notebooks are the longer ones, and starting them first keeps every core busy.
    planned = [plan(book, parameters, Path()) for book in books][::-1]
    check_scheduler(scheduler)
    return _produce("reproduce", planned, out, jobs, scheduler, "Results")


def report(
    data: Path, target: str, parameters: dict[str, Any], out: Path, jobs: int | None = None
) -> Path:
    """Run the report notebook on a table, and return its page. ``target`` is the column's name."""
    if (held := _reported(out)) and held[1] not in (target, parameters["target"]):
        raise InputError(f"{out} holds the report on {held[1]!r}. Remove it, or change --out.")
    parameters, data = {"data": str(data)} | parameters, data.absolute()
    job = Job(find(REPORT), parameters, parameters | {"data": str(data)}, [data])
    title = f"Predicting {target} in {data.name}"
    return _produce("report", [job], out, jobs, None, title, target=target)


def report_folder(results: Path, data: Path, target: str) -> Path:
    """Return the default folder of a report: the first that holds no other file's or target's."""
    plain = f"report-{data.stem}"
    named = "-".join([plain, *re.findall(r"\w+", target[:30])])
    names = chain([plain, named], (f"{named}-{number}" for number in count(2)))
    mine = None, (data.resolve(), target)
    return next(results / name for name in names if _reported(results / name) in mine)


def _reported(out: Path) -> tuple[Path, str] | None:
    """Return the file and the target of the report in a folder, if it holds one."""
    try:
        manifest = json.loads((out / MANIFEST).read_bytes())
        given = manifest["notebooks"][REPORT]["parameters"]
        return Path(given["data"]).resolve(), manifest.get("target", given["target"])
    except OSError, ValueError, LookupError, TypeError:
        return None  # Claiming the folder tells what is wrong with it, if anything is.


def _produce(
    command: str,
    jobs: list[Job],
    out: Path,
    cores: int | None,
    scheduler: str | None,
    title: str,
    **facts: str,
) -> Path:
    for job in jobs:
        job.own_page = False  # It is written with the index, when its links are known.
    with claim(out, command, jobs) as folder:
        folder.manifest |= facts
        folder.check_free(name for job in jobs for name in _own_files(job.notebook.name))
        # Finished runs wait here, and are reused, until every notebook has succeeded.
        store = folder.private / "runs"
        runs = run_jobs(jobs, store, folder.scratch, cores, scheduler)
        if failed := [run.job.label for run in runs if run.failure]:
            raise InputError(f"{', '.join(failed)} failed, so the results in {out} are unchanged.")
        page = _publish(folder, runs, title)
        shutil.rmtree(store)
    return page


def _own_files(name: str) -> list[str]:
    return [f"notebooks/{name}.{suffix}" for suffix in ("ipynb", "html", "json")]


def _publish(folder: Folder, runs: list[Run], title: str) -> Path:
    fresh = {run.job.notebook.name: run for run in runs}
    entries = {k: v for k, v in folder.manifest.get("notebooks", {}).items() if k not in fresh}
    keep = [file for entry in entries.values() for file in entry["files"]]
    owners = {file: name for name, entry in entries.items() for file in entry["files"]}
    new: dict[str, bytes] = {}
    for name, run in fresh.items():
        files = _files(run, [*entries, *fresh])
        for file in files:
            if (owner := owners.setdefault(file, name)) != name:
                raise InputError(f"{owner} and {name} both write {file}. Give each its own --out.")
        new |= files
        entries[name] = run.summary | {"files": list(files)}
    entries = dict(sorted(entries.items()))

    def read(file: str) -> bytes:
        path = folder.path / file
        return new.get(file) or (path.read_bytes() if path.is_file() else b"")

    sections: dict[str, Any] = {
        name: entry | {"items": json.loads(read(f"notebooks/{name}.json") or "[]")}
        for name, entry in entries.items()
    }
    verdicts = [
        {"notebook": name} | row for name in sections for row in verdict_rows(sections[name])
    ]
    if verdicts and VERDICTS not in owners:
        new[VERDICTS] = table_bytes(verdicts, folder.scratch)
    template = f"{folder.manifest['command']}.html"
    context = {"title": title, "sections": sections, "read": read}
    if template == "reproduce.html":
        cells = {name: _cells(read(f"notebooks/{name}.ipynb")) for name in sections}
        context["paper"] = paper.sections(sections, cells)
        context["verdicts"] = [{"source": ""} | row for row in verdicts]
        context["by_claim"] = paper.by_claim
        judges = {row["notebook"] for row in verdicts if row.get("source") == "paper"}
        context["replication"] = bool(judges & bundled_notebooks().keys())
    new[INDEX] = render(template, **context)
    return folder.publish(new, keep, notebooks=entries)


def _cells(content: bytes) -> list[nbformat.NotebookNode]:
    """Return the cells of a notebook in the folder, which its owner may have spoilt or deleted."""
    try:
        return nbformat.reads(content.decode(), as_version=4).cells
    except ValueError, AttributeError, TypeError, nbformat.ValidationError:
        return []


def _files(run: Run, siblings: list[str]) -> dict[str, bytes]:
    """Return what a run adds to the folder: the notebook, its part of the page, its figures."""
    executed = (run.folder / "notebook.ipynb").read_bytes()
    links = {name: f"{quote(name)}.html" for name in siblings}
    page = notebook_page(run.job, nbformat.reads(executed.decode(), 4), f"../{INDEX}", links)
    contents = executed, page, json.dumps(run.record["items"]).encode()
    files = dict(zip(_own_files(run.job.notebook.name), contents, strict=True))
    return files | {f"figures/{name}": path.read_bytes() for name, path in run.outputs.items()}
