"""The ``rbflab`` command. Each subcommand imports what it needs, so that help is instant."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from rbflab.core.errors import InputError

PATH = click.Path(path_type=Path)
RESULTS = Path("results")

jobs_option = click.option(
    "--jobs", "-j", type=click.IntRange(min=1), metavar="N", help="Cores to use.  [default: all]"
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Send the experiments' fits to this Dask scheduler."
)
target_option = click.option(
    "--target", required=True, metavar="COLUMN", help="The column to predict."
)
task_option = click.option(
    "--task",
    type=click.Choice(["auto", "classification", "regression"]),
    default="auto",
    callback=lambda _context, _option, task: None if task == "auto" else task,
    help="What the target holds.  [default: auto]",
)


def _declarations(_context: Any, _option: Any, values: tuple[str, ...]) -> dict[str, str]:
    if bad := [value for value in values if "=" not in value]:
        raise click.BadParameter(f"{bad[0]!r} lacks a kind. Write NAME=KIND, as in zip=category.")
    return {name: kind.strip() for name, _, kind in (value.rpartition("=") for value in values)}


column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="NAME=KIND",
    callback=_declarations,
    help="Read a column as number, category, date, duration or text, or ignore it. Repeatable.",
)


def role_options(command: Any) -> Any:
    """Add the options that give a column a role other than predicting."""
    roles = {
        "weight": "How much each row counts.",
        "time": "When each row happened, if the model is meant for later periods.",
        "group": "Whose row it is, such as a patient, if the model is meant for new ones.",
    }
    for role, text in roles.items():
        command = click.option(f"--{role}", metavar="COLUMN", help=text)(command)
    return command


@contextmanager
def importing() -> Iterator[None]:
    """Hide what is imported from the garbage collector, whose searches took a third of a start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class Commands(click.Group):
    """Commands whose expected failures are one line, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # As in `rbflab predict ... | head`: click ends quietly.
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Interrupted. Earlier results are untouched.", err=True)
            ctx.exit(130)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="rbflab-slmp")
def main() -> None:
    """Radial-basis-function networks that build themselves, and the notebooks that test them."""
    # JupyterLab installs this grammar, which jsonschema would compile on import, for over a
    # second, to check a format that notebooks do not use. None marks a module as absent.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]


@main.command()
@click.argument("notebooks", nargs=-1, metavar="[NOTEBOOK]...")
@click.option("--out", type=PATH, metavar="DIR", default=RESULTS, help="[default: results]")
@click.option(
    "--parameter",
    "-p",
    "parameters",
    type=(str, str),
    multiple=True,
    metavar="NAME VALUE",
    help="Set a parameter in each notebook that has it.",
)
@jobs_option
@scheduler_option
def reproduce(parameters: tuple[tuple[str, str], ...], **options: Any) -> None:
    """Run the study, and write its figures, tables and verdicts.

    NOTEBOOK is a number (3), a name (accuracy) or an .ipynb file. With none, every bundled
    notebook runs but the one behind `rbflab report`.

    \b
    rbflab reproduce 3 5 -p datasets iris,wine -p n_runs 5
    rbflab reproduce 3 -p datasets iris,mine.csv:outcome
    """
    with importing():
        from rbflab.batch.results import reproduce

    click.echo(f"Open {reproduce(parameters=dict(parameters), **options)}")


@main.command()
@click.argument("grid", type=PATH, metavar="GRID.yaml")
@click.option("--out", type=PATH, metavar="DIR", help="[default: results/sweep-GRID]")
@jobs_option
@scheduler_option
def sweep(grid: Path, out: Path | None, jobs: int | None, scheduler: str | None) -> None:
    """Run a notebook for each combination of parameters.

    Their tables are gathered into one. Repeat the command to resume. GRID.yaml looks like this:

    \b
    notebook: 3            # a number, a name or an .ipynb file
    parameters:            # the same in every run
      n_runs: 5
    grid:                  # every combination of these
      seed: [0, 1, 2]
      datasets: [[iris], [wine, glass]]
    """
    with importing():
        from rbflab.batch.sweep import sweep

    click.echo(f"Open {sweep(grid, out or RESULTS / f'sweep-{grid.stem}', jobs, scheduler)}")


@main.command()
@click.argument("folder", type=PATH, metavar="DIR")
def init(folder: Path) -> None:
    """Copy the notebooks into DIR for editing."""
    from rbflab.batch.notebook import copy_bundled

    click.echo(f"Copied {copy_bundled(folder)} notebooks to {folder}")


@main.command()
@click.argument("data", type=PATH)
@target_option
@click.option("--model", type=PATH, required=True, metavar="FILE", help="Where to save the model.")
@task_option
@column_option
@role_options
def fit(data: Path, target: str, model: Path, **options: Any) -> None:
    """Fit an automatic network to a table, and save it."""
    with importing():
        from rbflab.cli.fitting import fit_file

    click.echo(fit_file(data, target, model, **options), err=True)


@main.command()
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("--out", type=PATH, metavar="FILE.csv", help="[default: standard output]")
@click.option(
    "--level",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.9,
    metavar="CHANCE",
    help="How often a number should lie between lower and upper.  [default: 0.9]",
)
@click.option(
    "--threshold",
    metavar="[CLASS=]CHANCE",
    help="Predict this class, by default the rarer of two, from this probability up.",
)
def predict(model: Path, data: Path, out: Path | None, level: float, threshold: str | None) -> None:
    """Add a saved model's predictions to a table."""
    with importing():
        from rbflab.cli.predicting import predict_file

    click.echo(predict_file(model, data, out, level, threshold), err=True)


@main.command()
@click.argument("data", type=PATH)
@target_option
@click.option("--out", type=PATH, metavar="DIR", help="[default: results/report-DATA]")
@task_option
@column_option
@role_options
@jobs_option
def report(data: Path, target: str, out: Path | None, jobs: int | None, **options: Any) -> None:
    """Write a page on how well a column can be predicted."""
    with importing():
        from rbflab.batch.results import report, report_folder
        from rbflab.report.table import read_for_report

    # Bad input is refused before a notebook starts.
    name = str(read_for_report(data, target, **options).y.name)
    out = out or report_folder(RESULTS, data, name)
    given = {"target": target, "task": "auto"} | {k: v for k, v in options.items() if v}
    click.echo(f"Open {report(data, name, given, out, jobs)}")
