"""Notebooks and their Markdown as HTML that needs no script and no network."""

import logging
import re
from collections.abc import Mapping
from copy import deepcopy
from functools import cache
from html import escape
from itertools import cycle
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from bs4 import BeautifulSoup
from jinja2 import pass_context
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from rbflab.bundle import bundled

BIBLIOGRAPHY = "bibliography.md"
logging.getLogger(__name__).setLevel(logging.CRITICAL)  # A missing alt text is no news to the user.


class _Renderer(IPythonRenderer):
    """Jupyter's Markdown, with formulas as MathML, which browsers draw themselves."""

    def inline_math(self, body: str, display: str = "inline") -> str:
        try:
            # The converter knows this environment under its other name only.
            html = convert(body.replace("{aligned}", "{align*}"), display=display)
            # As in TeX, the bars of a norm grow only after `\left` and `\right`.
            return html.replace("<mo>&#x02016;", '<mo stretchy="false">&#x02016;')
        except Exception:  # Its errors have no common class.
            return f"<code>{escape(body)}</code>"

    def block_math(self, body: str) -> str:
        # Formulas that share a line may wrap on a narrow screen, unless a bracket spans the gap.
        pieces = [self.inline_math(piece, "block") for piece in body.split(r"\qquad")]
        if "\\begin" in body or any(piece.startswith("<code") for piece in pieces):
            pieces = [self.inline_math(body, "block")]
        return f'<span class="formula scroll">{"".join(pieces)}</span>'

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def image(self, text: str, url: str, title: str | None = None) -> str:
        lost = url.startswith("attachment:") and url.partition(":")[2] not in self.attachments
        return text if lost else super().image(text, url, title)


def markdown(source: str, cell: Mapping[str, Any] | None = None, **options: Any) -> BeautifulSoup:
    """Return Markdown as HTML. Images may be attached to its ``cell``."""
    options |= {"attachments": (cell or {}).get("attachments"), "exclude_anchor_links": True}
    html = MarkdownWithMath(_Renderer(escape=False, **options)).render(source)
    return BeautifulSoup(html, "html.parser")


def notebook_html(node: NotebookNode, home: Path) -> BeautifulSoup:
    """Return an executed notebook's cells. Images are looked for from ``home``."""
    node = deepcopy(node)
    node.metadata.pop("widgets", None)  # They need a kernel. Their pictures and text remain.
    for output in (output for cell in node.cells for output in cell.get("outputs", [])):
        if latex := output.get("data", {}).pop("text/latex", None):
            output.data.setdefault("text/markdown", latex)

    @pass_context
    def to_html(context: Any, source: str) -> str:
        return str(markdown(source, context.get("cell"), embed_images=True, path=str(home)))

    exporter = HTMLExporter(template_name="basic", log=logging.getLogger(__name__))
    exporter.filters = {"markdown2html": to_html}
    soup = BeautifulSoup(exporter.from_notebook_node(node)[0], "html.parser")
    for heading in soup.select("h1, h2, h3, h4"):
        heading["id"] = heading.get_text().replace(" ", "-")  # As in JupyterLab.
    for code in soup.select(".celltag_folded .input_area"):
        label = soup.new_tag("summary")
        label.string = code.get_text().strip().partition("\n")[0].lstrip("# ").replace("`", "")
        code.wrap(soup.new_tag("details")).insert(0, label)
    for style in soup.select("style[scoped]"):  # Browsers ignore the scope that pandas asks for.
        style.decompose()
    for table in soup.select("table"):
        table.wrap(soup.new_tag("div", attrs={"class": "scroll", "tabindex": "0"}))
    return soup


def relink(soup: BeautifulSoup, notebooks: Mapping[str, str]) -> set[str]:
    """Point links at the ``notebooks``' pages and at our references; return the sections cited.

    A link to any other file would lead nowhere from a page, so only its words stay.
    """
    cited = set()
    for link in soup.select("a[href]"):
        address, _, anchor = unquote(str(link["href"])).partition("#")
        path = PurePosixPath(address)
        if path.name == BIBLIOGRAPHY and anchor in manual(BIBLIOGRAPHY):
            link["href"] = f"#bibliography-{anchor}" if anchor else "#references"
            cited |= {anchor} if anchor else set(manual(BIBLIOGRAPHY))
        elif re.match(r"\w+:", address) or (not address and soup.find(id=anchor)):
            continue
        elif path.suffix == ".ipynb" and path.stem in notebooks:
            link["href"] = notebooks[path.stem]
        else:
            link.unwrap()
    return cited


@cache
def manual(name: str) -> dict[str, str]:
    """Return the sections of a page of the manual by their anchors, and its opening as ""."""
    path = bundled("docs") / name
    soup = markdown(path.read_text(encoding="utf-8") if path.exists() else "")
    for link in soup.select("a:not([href^=http])"):
        link.unwrap()
    for table in soup.select("table"):
        table["class"] = "wide"
        for cell, heading in zip(table.select("td"), cycle(table.select("th"))):
            cell["data-heading"] = heading.get_text()
    sections, anchor = {"": ""}, ""
    for element in soup.find_all(lambda tag: tag.name != "h1", recursive=False):
        if element.name == "h2":
            anchor = re.sub(r"[^\w -]", "", element.get_text().lower()).replace(" ", "-")
            element.name, element["id"] = "h3", f"{path.stem}-{anchor}"
        sections[anchor] = sections.get(anchor, "") + str(element)
    return sections
