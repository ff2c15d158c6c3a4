"""What the pages say, and how a real browser draws them with no network."""

import os
import shutil
from contextlib import chdir
from pathlib import Path

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from rbflab.batch import markup, paper
from rbflab.batch.notebook import bundled_notebooks
from tests.batch.helpers import succeed

OPENING = """# Halves

**Is a half $\\frac{1}{2}$?**

We follow [a friend](friend.ipynb), [a stranger](gone.ipynb) and [a manual](../docs/api.md).

Reads nothing. Writes `wide`.
"""
FORMULAS = r"""## Design

$$\varphi(x) = \exp\left(-\frac{\lVert x - c\rVert^2}{2\sigma^2}\right), \qquad
\psi(x) = \sum_{j=1}^{L} w_j \varphi_j(x) + \sum_{j=1}^{L} v_j \varphi_j(x)$$

$$\begin{aligned} a &= b \\ c &< d \end{aligned}$$
"""
TABLES = """
import matplotlib.pyplot as plt, pandas as pd
from rbflab.study.output import Output
out = Output("output")  # This comment makes the line a good deal wider than the screen of a phone.
index = pd.Index(["a long label for a row", "<b>"], name="set")
names = ["p_holm", *(f"measurement_{i}" for i in range(13))]
out.figure(plt.figure(figsize=(12, 2)), "empty", "Nothing at all.")
out.table(pd.DataFrame({"x": [n / 2, n / 4]}, index), "halves", "Table 2. Halves.")
out.table(pd.DataFrame(n / 3, index, names), "wide", "Thirds.")
"""
CLAIMS = """
pd.DataFrame({"y": [n * 111]}).to_csv("plain.csv", index=False)
claims = dict(claim=["Theirs", "Mine"], source=["paper", "ours"], verdict=["holds", "fails"])
out.verdicts(pd.DataFrame(claims).assign(rule="Try", result=f"{n} of 9"));
"""


def study():
    return [
        new_markdown_cell(OPENING),
        new_code_cell("n = 1", metadata={"tags": ["parameters"]}),
        new_markdown_cell(FORMULAS),
        new_markdown_cell("## A helper\n\nThis is about code."),
        new_markdown_cell("## Results\n\nBefore the table."),
        new_code_cell(TABLES),
        new_markdown_cell("After the table.\n\n## Answer\n\nHere are the claims."),
        new_code_cell(CLAIMS),
        new_markdown_cell("It is.\n\nMostly."),
        new_markdown_cell("Only for halves.", metadata={"tags": ["limits"]}),
        new_markdown_cell("## Exercises\n\n### One\n\nTry a third."),
    ]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    with chdir(folder):
        nbformat.write(new_notebook(cells=study()), "study.ipynb")
        chart = "from rbflab.report import charts; charts.show('<meter></meter>', 'A chart')"
        nbformat.write(new_notebook(cells=[new_code_cell(chart)]), "friend.ipynb")
        Path("grid.yaml").write_text("notebook: study.ipynb\ngrid: {n: [2, 6]}")
        succeed("reproduce", "study.ipynb", "friend.ipynb", "--out", "paper", "--jobs", "1")
        succeed("sweep", "grid.yaml", "--out", "sweep", "--jobs", "1")
    return folder


def read(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


def texts(soup, selector):
    return [" ".join(element.get_text().split()) for element in soup.select(selector)]


@pytest.mark.slow
def test_the_results_read_as_a_paper(site):
    page = read(site / "paper/index.html")
    headings = "Summary|The paper's claims|Our own claims|Contents|1. friend|2. Halves|Limits"
    assert texts(page, "h2") == headings.split("|")
    assert texts(page, "#claims-paper + table strong") == ["Theirs"]
    assert texts(page, "#claims-ours + table strong") == ["Mine"]
    assert texts(page, "h4 + p") == ["It is."]
    assert texts(page, "figure:has(meter)") == ["A chart"]
    assert texts(page, "nav li li a") == ["Figure 2.1", "Table 2", "Table 2.1"]
    text = page.body.get_text()
    order = ["Design", "Before the table.", "0.50", "Holm's", "After the table.", "Only for halves"]
    assert sorted(order, key=text.index) == order
    for left_out in "about code", "Try a third", "Reads nothing", "import", "$":
        assert left_out not in text


@pytest.mark.slow
def test_a_sweep_sets_its_runs_side_by_side(site):
    page = read(site / "sweep/index.html")
    assert texts(page, "#table-halves th") == ["set", "n", "x"]
    cells = texts(page, "#table-halves td")
    assert (cells[1::3], cells[2::3]) == (["2", "6"] * 2, ["1.00", "3.00", "0.50", "1.50"])
    assert cells[-3] == "<b>"
    assert texts(page, "#table-plain td") == ["2", "222", "6", "666"]
    assert len(page.select("#figure-empty img")) == 2
    assert {"2 of 9", "6 of 9"} <= set(texts(page, ".beside p"))
    runs = sorted(
        map(read, site.glob("sweep/runs/*/notebook.html")), key=lambda run: run.title.text
    )
    for n, run in zip([2, 6], runs, strict=True):
        assert texts(run, "h1") == [f"Halves (n={n})"]
        assert texts(run, "details pre") == ["n = 1"]
        assert texts(run, "code")[0] == f"n = {n}"


@pytest.mark.slow
def test_every_link_leads_somewhere_and_every_page_links_back(site):
    pages = list(site.rglob("*.html"))
    assert len(pages) == 6
    for path in pages:
        page, targets = read(path), []
        for link in page.select("a[href]"):
            address, _, anchor = link["href"].partition("#")
            targets.append((path.parent / address).resolve() if address else path)
            assert targets[-1].is_file()
            assert not anchor or read(targets[-1]).find(id=anchor)
        assert any(target.name == "index.html" for target in targets)
    assert read(site / "paper/notebooks/study.html").find("a", href="friend.html")


@pytest.mark.slow
def test_a_spoilt_notebook_in_the_folder_costs_only_its_prose(site):
    shutil.copytree(site / "paper", "paper")
    Path("paper/notebooks/study.ipynb").write_text("my notes")
    succeed("reproduce", site / "friend.ipynb", "--out", "paper")
    assert "0.50" in texts(read(Path("paper/index.html")), "#table-halves td")


def test_a_citation_leads_to_its_section_of_the_bibliography(monkeypatch):
    monkeypatch.setattr(markup, "bundled", lambda _: Path())
    monkeypatch.setattr(markup, "manual", markup.manual.__wrapped__)
    Path("bibliography.md").write_text("# All\n\nNote\n\n## A's tests\n\n[Holm](x.md)\n\n## Other")
    cell = new_markdown_cell("[Holm](../docs/bibliography.md#as-tests), [no](bibliography.md#no)")
    (section,) = paper.sections({"n": {"items": [], "changed": {}}}, {"n": [cell]})
    assert section.cited == {"as-tests"}
    assert section.body[0]["html"] == '<p><a href="#bibliography-as-tests">Holm</a>, no</p>'
    entry = """<h3 id="bibliography-as-tests">A's tests</h3><p>Holm</p>"""
    assert markup.manual("bibliography.md")["as-tests"] == entry


@pytest.fixture(scope="module")
def replication(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("replication")):
        cells = study()
        cells[2].metadata["tags"] = cells[5].metadata["tags"] = ["detail"]
        nbformat.write(new_notebook(cells=cells[:-1]), "03_accuracy.ipynb")
        lesson = new_markdown_cell("Learn this.\n\n## Exercises\n\nTry.")
        nbformat.write(new_notebook(cells=[lesson]), "00_lesson.ipynb")
        succeed("reproduce", "03_accuracy.ipynb", "00_lesson.ipynb")
        return Path("results/index.html").absolute()


@pytest.mark.slow
def test_a_run_that_judges_the_paper_has_its_method_and_limits(replication):
    page = read(replication)
    assert texts(page, "#appendix ~ details:not([open]) p:not(.soft)") == ["Learn this."]
    appendix = "#details ~ details:not([open]) #details-03_accuracy"
    assert texts(page, f"{appendix} h3") == ["Design", "Results"]
    assert page.select(f"{appendix} math")
    assert "0.50" in texts(page, f"{appendix} #table-halves td")
    assert texts(page, "nav details li a") == ["Figure A3.1", "Table 2", "Table A3.1"]
    assert "Before the table." in texts(page, "body > p")
    assert page.select("#method ~ ol math")
    assert "replication" in page.h1.text
    assert page.select("#method-where-the-paper-is-silent ~ table td")
    assert "not available" in texts(page, "#limits + p")[0]


def test_the_summary_of_a_changed_run_does_not_quote_the_default_one():
    cells = {"n": [new_markdown_cell("## Answer\n\nBy default, yes.")]}
    for changed, summary in ({}, ["<p>By default, yes.</p>"]), ({"seed": 1}, []):
        (section,) = paper.sections({"n": {"items": [], "changed": changed}}, cells)
        assert [block["html"] for block in section.summary] == summary


def test_the_tests_of_one_claim_share_a_row():
    claims = ["A.", "A, read otherwise", "AB", "B, so C", "A (again)", "A, read otherwise (again)"]
    gathered = paper.by_claim([{"claim": claim} for claim in claims])
    assert {claim: [row["test"] for row in rows] for claim, rows in gathered.items()} == {
        "A": ["", "read otherwise", "again", "read otherwise (again)"],
        "AB": [""],
        "B, so C": [""],
    }


def test_a_detail_moves_alone_unless_it_has_a_heading():
    detail = {"tags": ["detail"]}
    cells = [
        new_markdown_cell("## Design\n\nMain."),
        new_markdown_cell("Aside.", metadata=detail),
        new_markdown_cell("Still main.\n\n## Rules\n\nSmall print.", metadata=detail),
        new_markdown_cell("More of it."),
    ]
    (section,) = paper.sections({"n": {"items": [], "changed": {}}}, {"n": cells})
    body, appendix = (
        [block["html"].removeprefix("<p>").removesuffix("</p>") for block in blocks]
        for blocks in (section.body, section.appendix)
    )
    assert body == ["Design", "Main.", "Still main."]
    assert appendix == ["Design", "Aside.", "Rules", "Small print.", "More of it."]


def test_a_cells_notes_make_one_paragraph_and_a_warning_its_own():
    cell = new_code_cell("", metadata={"tags": ["summary"]})
    notes = ["One.", "Two.", "Warning: three.", "Four."]
    items = [{"kind": "note", "cell": cell.id, "text": text} for text in notes]
    (section,) = paper.sections({"n": {"items": items, "changed": {}}}, {"n": [cell]})
    assert [block["text"] for block in section.summary] == ["One. Two.", *notes[2:]]


def test_the_bars_of_a_norm_are_of_one_size():
    bars = markup.markdown(r"$$\sum_i \lVert f\rVert^2$$").find_all("mo", string="\u2016")
    assert [bar["stretchy"] for bar in bars] == ["false", "false"]


def test_a_broken_formula_stays_as_typed():
    assert markup.markdown(r"$\left( a<b$").code.text == r"\left( a<b"


@pytest.mark.parametrize("name", bundled_notebooks())
def test_every_bundled_formula_and_citation_is_understood(name):
    for cell in nbformat.read(bundled_notebooks()[name], 4).cells:
        if cell.cell_type == "markdown":
            soup = markup.markdown(cell.source, cell)
            # The converter passes on a command that it does not know.
            assert "\\" not in "".join(texts(soup, "math, .formula"))
            for link in soup.select(f"a[href*='{markup.BIBLIOGRAPHY}#']"):
                assert link["href"].partition("#")[2] in markup.manual(markup.BIBLIOGRAPHY)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    names = os.getenv("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("no browser: install Chromium, or set CHROMIUM to its path")
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in quiet)]
        yield driver.chromium.launch(executable_path=program, args=flags)


OUT_OF_SIGHT = """selector => [...document.querySelectorAll(selector)].filter(element => {
    const box = element.getBoundingClientRect();
    return box.right > innerWidth || element.scrollWidth > element.clientWidth + 1;
}).map(element => element.outerHTML.slice(0, 200))"""


@pytest.mark.slow
@pytest.mark.parametrize(("media", "width"), [("screen", 390), ("print", 700)])
@pytest.mark.parametrize("name", ["paper/index", "paper/notebooks/study", "sweep/index"])
def test_a_browser_with_no_network_shows_it_all(browser, site, name, media, width):
    with browser.new_context(offline=True, viewport={"width": width, "height": 800}) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.emulate_media(media=media)
        page.goto(address := (site / f"{name}.html").as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        # Beside its code, a table keeps its shape and scrolls on a screen.
        numbers = "" if "notebooks" in name and media == "screen" else ", td"
        assert page.evaluate(OUT_OF_SIGHT, f"pre, img, math[display=block]{numbers}") == []
        assert page.evaluate("[...document.images].every(i => i.naturalWidth > 0 && i.alt)")
        if name.startswith("paper"):
            top, bottom = (page.locator(f"mfrac > :nth-child({n})").last for n in (1, 2))
            top, bottom = top.bounding_box(), bottom.bounding_box()
            assert 0 < top["y"] < top["y"] + top["height"] <= bottom["y"]
            assert page.locator("mtr").count() == 2
            assert "\\" not in page.inner_text("body")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("link", "target"),
    [("Table 2", "#table-halves"), ("Appendix A3", "#table-wide"), ("0. ", "text=Learn this.")],
)
def test_a_link_opens_the_appendix_that_it_leads_to(browser, replication, link, target):
    with browser.new_context(offline=True, viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        page.goto(replication.as_uri())
        assert not page.locator(target).is_visible()
        for fold in page.locator("nav summary").all():
            fold.click()
        page.locator("a", has_text=link).first.click()
        page.locator(target).wait_for(timeout=10_000)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
