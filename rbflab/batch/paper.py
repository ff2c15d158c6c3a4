"""The results page as a paper: each notebook's words around its results, without the code."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, product, takewhile
from typing import Any
from urllib.parse import quote

from bs4 import Tag
from nbformat import NotebookNode

from rbflab.batch.markup import markdown, relink

# What a heading, or a cell's tag, says of the text under it.
ROLES = {
    "no-page": r"exercises?\b.*|solutions?|(where )?next|check|versions",
    "limits": r"limits|limitations|caveats",
    "summary": r"summary|abstract",
    "answer": r"(the )?(answers?|conclusions?|verdicts?)",
    "page": r"(the )?(design|method|rules?)\b.*|.*\breadings?\b.*",
}
# Paragraphs that guide the reader of a notebook, and say nothing of its results.
SIGNPOST = re.compile(r"\W*(Reads|Writes|Needs|Takes|Next|Previous)\b")
OWN_NUMBER = re.compile(r"((?:Table|Figure) \d+)\. ")
Block = dict[str, Any]  # One of `Output`'s items, or {"kind": "prose", "html": ...}.


@dataclass
class Section:
    """A notebook's share of the page. ``entry`` is what the manifest says of its run."""

    name: str
    number: int
    entry: dict[str, Any]
    question: str = ""
    body: list[Block] = field(default_factory=list)
    appendix: list[Block] = field(default_factory=list)
    summary: list[Block] = field(default_factory=list)
    limits: list[Block] = field(default_factory=list)
    cited: set[str] = field(default_factory=set)
    lesson: bool = False  # It has exercises, so beside a study it is an appendix.


def sections(entries: dict[str, Any], cells: dict[str, list[NotebookNode]]) -> list[Section]:
    """Return a section for each notebook, numbered as the notebooks are if all of them are."""
    numbers = [int(found[0]) for name in entries if (found := re.match(r"\d+", name))]
    if len(set(numbers)) < len(entries):
        numbers = list(range(1, len(entries) + 1))
    found_sections = list(map(Section, entries, numbers, entries.values(), strict=True))
    for section in found_sections:
        _fill(section, cells[section.name], {name: f"#{quote(name)}" for name in entries})
        _number(section)
    return found_sections


def by_claim(verdicts: list[dict[str, str]]) -> dict[str, list[dict[str, str]]]:
    """Gather "A", "A, read otherwise" and "A (again)" under "A", and name the ``test`` of each."""
    claims = [row["claim"].rstrip(".") for row in verdicts]
    gathered = defaultdict(list)
    for claim, row in zip(claims, verdicts, strict=True):
        stem = min((c for c in claims if f"{claim},".startswith((f"{c},", f"{c} ("))), key=len)
        test = re.sub(r"^, |^ \((.*)\)$", r"\1", claim.removeprefix(stem))
        gathered[stem].append(row | {"test": test})
    return gathered


def _fill(section: Section, cells: list[NotebookNode], links: dict[str, str]) -> None:
    """Keep the opening, the close, and whatever stands under a heading that has a result."""
    parts: list[list[tuple[str, Block]]] = [[]]
    for role, block in _blocks(section, cells, links):
        if block["kind"] == "heading":
            parts.append([])
        if role in ("summary", "limits"):
            getattr(section, role).extend([] if block["kind"] == "heading" else [block])
        elif role != "no-page":
            parts[-1].append((role, block))
    answer = [block for part in parts for role, block in part if role == "answer"]
    if section.entry["changed"]:  # The prose speaks of the default run, and notes of this one.
        answer = [block for block in answer if block["kind"] != "prose"]
    section.summary = section.summary or _gist(answer)
    parts = [part for part in parts if part]
    for part in parts:
        wanted = any(role or block["kind"] not in ("heading", "prose") for role, block in part)
        if wanted or part is parts[0] or (part is parts[-1] and len(part) > 1):
            _place(section, [block for _, block in part])


def _place(section: Section, part: list[Block]) -> None:
    """Send a part's details to the appendix and the rest to the body, each under its heading."""
    heading = [block for block in part[:1] if block["kind"] == "heading"]
    whole = any(block.get("detail") for block in heading)
    for detail, place in (False, section.body), (True, section.appendix):
        blocks = [b for b in part[len(heading) :] if bool(whole or b.get("detail")) == detail]
        place += heading + blocks if blocks else []


def _gist(answer: list[Block]) -> list[Block]:
    """Return the first words after an answer's last result, with the list that they announce."""
    words = list(takewhile(lambda block: block["kind"] in ("prose", "note"), answer[::-1]))[::-1]
    return words[: 2 if words and words[0].get("html", "").endswith(":</p>") else 1]


def _blocks(
    section: Section, cells: list[NotebookNode], links: dict[str, str]
) -> Iterator[tuple[str, Block]]:
    """Yield a notebook's paragraphs and results in their order, each with its role."""
    results, ids = defaultdict(list), {cell.get("id") for cell in cells} - {None}
    for item in section.entry["items"]:
        results[item["cell"] if item.get("cell") in ids else None].append(item)
    # Older folders do not say which cell gave a result, so only the opening can be placed.
    unplaced, outer, inner = results.pop(None, []), "", ""
    for cell in cells[:1] if unplaced else cells:
        tag = next((role for role in ROLES if role in cell.metadata.get("tags", [])), "")
        detail = {"detail": "detail" in cell.metadata.get("tags", [])}
        for item in _notes_joined(results[cell.get("id")]):
            item |= detail
            # A heading alone hides no result.
            yield tag or ("page" if inner in ("", "no-page") else inner), item
        if cell.cell_type != "markdown":
            continue
        soup = markdown(cell.source, cell)
        section.cited |= relink(soup, links)
        for image in soup.select("img:not([src^='data:'])"):
            image.replace_with(str(image.get("alt", "")))
        words = {} if soup.select("h2, h3") else detail  # A heading takes the tag for its part.
        for element in soup.find_all(recursive=False):
            text = element.get_text().strip()
            if element.name in ("h2", "h3"):
                text = text.lstrip("0123456789. ").lower()
                own = next((role for role, words in ROLES.items() if re.fullmatch(words, text)), "")
                section.lesson |= text.startswith("exercise")
                outer = own if element.name == "h2" else outer
                inner = own or outer
                yield tag or inner, {"kind": "heading", "html": element.decode_contents()} | detail
            elif cell is cells[0] and not section.question and _is_question(element):
                section.question = element.select("strong")[0].decode_contents()
            elif element.name != "h1" and not SIGNPOST.match(text):
                yield tag or inner, {"kind": "prose", "html": str(element)} | words
    yield from (("page", item) for item in unplaced)


def _notes_joined(items: list[Block]) -> Iterator[Block]:
    """Make one paragraph of the notes that follow each other. A warning stands alone."""
    for plain, alike in groupby(items, lambda item: item["kind"] == "note" and not _warns(item)):
        found = list(alike)
        yield from [found[0] | {"text": " ".join(n["text"] for n in found)}] if plain else found


def _warns(note: Block) -> bool:
    return note["text"].lower().startswith("warning")


def _is_question(element: Tag) -> bool:
    return bool(element.strong and element.strong.get_text() == element.get_text())


def _number(section: Section) -> None:
    """Label the tables and figures. One that has a number, such as the paper's, keeps it."""
    counts: Counter[str] = Counter()
    main = section.summary + section.body + section.limits
    for prefix, block in [*product([""], main), *product(["A"], section.appendix)]:
        if (kind := block["kind"]) in ("table", "figure"):
            if own := OWN_NUMBER.match(block["caption"]):
                block.update(label=own[1], caption=block["caption"][own.end() :])
            else:
                stem = f"{kind.title()} {prefix}{section.number}"
                counts[stem] += 1
                block["label"] = f"{stem}.{counts[stem]}"
