"""The way through the notebooks: the start page, the links and the exercises."""

import re

import nbformat
import pytest

from rbflab.batch.markup import notebook_html
from rbflab.batch.notebook import bundled_notebooks, tagged
from rbflab.bundle import bundled

FOLDER = bundled("notebooks")
LESSONS = ["00_primer", "01_method", "12_theory", "14_playground", "13_surrogate"]


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", 4)


def prose(name):
    return "\n\n".join(cell.source for cell in read(name).cells if cell.cell_type == "markdown")


def links(text):
    return re.findall(r"\]\(([\w./]+\.(?:ipynb|md))[#)]", text)


def test_the_start_page_leads_to_every_notebook_and_has_nothing_to_run():
    assert {f"{name}.ipynb" for name in bundled_notebooks()} <= set(links(prose("start")))
    assert {cell.cell_type for cell in read("start").cells} == {"markdown"}
    assert "start" not in bundled_notebooks()


@pytest.mark.parametrize("name", ["start", *bundled_notebooks()])
def test_links_lead_somewhere(name):
    assert not [link for link in links(prose(name)) if not (FOLDER / link).exists()]


def test_each_lesson_leads_to_the_next_on_the_start_page():
    route = links(prose("start").partition("## Learn")[2].partition("## ")[0])
    assert route[:-1] == [f"{name}.ipynb" for name in LESSONS]
    assert [links(prose(name).partition("**Next:**")[2])[0] for name in LESSONS] == route[1:]


@pytest.mark.parametrize("name", bundled_notebooks())
def test_a_notebook_says_what_it_needs_and_where_to_go_next(name):
    assert "**Needs**" in read(name).cells[0].source and "**Takes**" in read(name).cells[0].source
    assert any(link.endswith(".ipynb") for link in links(prose(name).rpartition("Next")[2]))


def test_each_study_leads_to_the_next_and_computes_its_summary():
    route = links(prose("start").partition("| Study |")[2].partition("## ")[0])
    studies = [link.removesuffix(".ipynb") for link in route]
    assert [links(prose(name).partition("## Next")[2])[0] for name in studies[:-1]] == route[1:]
    for name in studies:
        assert [cell.cell_type for cell in read(name).cells if tagged(cell, "summary")] == ["code"]


@pytest.mark.parametrize("name", bundled_notebooks())
def test_the_manual_lists_every_parameter(name):
    manual = (bundled("docs") / "studies.md").read_text(encoding="utf-8")
    (cell,) = [cell for cell in read(name).cells if tagged(cell, "parameters")]
    assert not [p for p in re.findall(r"(?m)^(\w+) =", cell.source) if f"`{p}`" not in manual]


@pytest.mark.parametrize("name", [*LESSONS, "10_survey"])
def test_every_exercise_has_a_folded_solution_that_checks_itself(name):
    numbers = re.findall(r"^\*\*(\d+)\. ", prose(name).partition("## Exercises")[2], re.MULTILINE)
    solutions = [cell for cell in read(name).cells if cell.source.startswith("# Solution")]
    assert [cell.source.split()[2] for cell in solutions] == numbers != []
    for cell in solutions:
        assert tagged(cell, "folded") and cell.metadata.jupyter.source_hidden
        assert "assert " in cell.source and "NBVAL_" not in cell.source
        assert not cell.outputs  # An output is not folded, so it would give the answer away.


def test_a_page_folds_the_code_and_leaves_its_picture():
    page = notebook_html(read("00_primer"), FOLDER)
    assert "Solution 1" in [label.text for label in page.select("details > summary")]
    assert page.select(".celltag_folded img") and not page.select("details img")


def test_the_playground_stores_a_picture_and_no_dead_widget():
    outputs = [o for cell in read("14_playground").cells for o in cell.get("outputs", [])]
    kinds = {kind for output in outputs for kind in output.get("data", {})}
    assert "image/png" in kinds and not [kind for kind in kinds if "widget" in kind]
