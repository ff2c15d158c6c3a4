"""The only way in which notebooks write: figures, tables, verdicts and notes."""

import json
import platform
import re
from collections.abc import Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, display
from matplotlib.figure import Figure

from rbflab.core.errors import InputError
from rbflab.study import channel
from rbflab.tables.files import atomic_write
from rbflab.tables.writing import write_csv

LIBRARIES = ["numpy", "scipy", "pandas", "scikit-learn", "statsmodels", "matplotlib", "seaborn"]
VERDICT_COLUMNS = ["claim", "rule", "result", "verdict"]
# A longer table is whole in its CSV file, and shows only its first rows anywhere else.
MAX_ROWS, PREVIEW_ROWS = 200, 10
SOURCES = ["paper", "ours"]
# Headings such as "p", "p_holm", "Holm's p", "p (Holm)" and "p-value".
P_VALUE = re.compile(r"(?<![^\s_(])(p|p[-_ ]?val(ue)?s?)(?![^\s_,)])", re.IGNORECASE)
CAPTION = '<p class="caption tex2jax_ignore mathjax_ignore"><em>{}</em></p>\n'

GREEK = zip("αβελησχ", ["alpha", "beta", "epsilon", "lambda", "eta", "sigma", "chi"], strict=True)
LATEX = str.maketrans(
    {char: "\\" + char for char in "&%$#_{}"}
    | {char: rf"$\{name}$" for char, name in GREEK}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "≤": r"$\le$", "≥": r"$\ge$", "\N{MINUS SIGN}": "$-$"}
    # At the start of a row, these two would be read as arguments of the line break before it.
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " "}
)


class Table(pd.DataFrame):
    """A rounded frame that shows its caption. Whatever is derived from it is a plain frame."""

    _metadata = ["_caption", "_decimals", "_headings"]  # noqa: RUF012

    def __repr__(self) -> str:
        return repr(self._readable())

    def _repr_html_(self) -> str | None:
        html = self._readable()._repr_html_()
        return html and CAPTION.format(escape(self._caption)) + html

    def _readable(self) -> pd.DataFrame:
        frame = pd.DataFrame(self, copy=True)
        for i, column in enumerate(self.columns):
            values, places = self.iloc[:, i], _places(self._decimals, column)
            if values.dtype.kind == "f" and _is_p(column) and (values == 0).any():
                frame.isetitem(i, [_text(value, column, places) for value in values])
        return _headed(frame, self._headings)


class Output:
    """Save a notebook's results in ``output_dir``, and hand them to the runner for its page.

    ``headings`` maps the names of columns and rows to what a reader sees in their place: in the
    notebook, in LaTeX and on the page. CSV files and the returned frames keep the names.
    """

    def __init__(self, output_dir: str | Path, headings: Mapping[str, str] | None = None) -> None:
        self.folder, self.headings = Path(output_dir), dict(headings or {})
        self.folder.mkdir(parents=True, exist_ok=True)
        # What pandas elides, neither the reader nor nbval can check.
        pd.set_option("display.max_rows", MAX_ROWS, "display.max_columns", None)
        pd.set_option("display.max_colwidth", None, "display.width", 200)
        pd.set_option("display.html.use_mathjax", False)  # "$5 to $9" is no formula.

    def figure(self, fig: Figure, name: str, caption: str) -> None:
        """Save ``name.png`` and ``name.pdf``, the same in every run; show it with its caption."""
        undated = {"png": {"Software": None}, "pdf": {"CreationDate": None}}
        plain: dict = {"figure.constrained_layout.use": False, "figure.autolayout": False}
        # Journals refuse Matplotlib's default Type 3 fonts.
        with plt.rc_context({"pdf.fonttype": 42, **plain}):
            # Left to `savefig`, the layout and the frame would be found again for each file.
            fig.set_dpi(150)
            fig.draw_without_rendering()
            fig.set_layout_engine(None)
            frame = fig.get_tightbbox().padded(0.1)
            for kind, metadata in undated.items():
                with atomic_write(self._path(name, kind)) as path:
                    fig.savefig(path, format=kind, dpi=150, bbox_inches=frame, metadata=metadata)
        width = round(100 * fig.get_figwidth())
        plt.close(fig)
        display(Image(self._path(name, "png").read_bytes(), width=width, alt=caption))
        # Apart from the image, since nbval compares HTML and pixels differ between machines.
        display({"text/html": CAPTION.format(escape(caption)), "text/plain": caption}, raw=True)
        _record("figure", name=name, caption=caption, width=width)

    def table(
        self, frame: pd.DataFrame, name: str, caption: str, decimals: int | dict[str, int] = 2
    ) -> pd.DataFrame:
        """Save ``name.csv`` in full and ``name.tex`` rounded, and return the rounded frame.

        A named index becomes columns in the files. ``decimals`` may map columns to places;
        the other columns then get two. The frame shows its caption in Jupyter. In a column of
        p-values (``p``, ``p_holm``, ``Holm's p``), one too small for its places shows as "<0.01".
        """
        flat = _flat(frame)
        write_csv(flat, self._path(name, "csv"))
        head = frame if len(frame) <= MAX_ROWS else frame.head(PREVIEW_ROWS)
        shown = _as_text(_flat(head), decimals, _flat(_headed(head, self.headings)))
        rounded = Table(frame, copy=True)
        rounded._caption, rounded._decimals, rounded._headings = caption, decimals, self.headings
        if len(flat) > MAX_ROWS:
            caption += f" (The first {PREVIEW_ROWS} of {len(flat):,} rows.)"
        with atomic_write(self._path(name, "tex")) as path:
            path.write_text(_latex(name, caption, **shown), encoding="utf-8", newline="\n")
        _record("table", name=name, caption=caption, labels=flat.shape[1] - frame.shape[1], **shown)
        for i, column in enumerate(frame.columns):
            if frame.dtypes.iloc[i].kind == "f":
                # Adding zero turns -0.0, whose sign is rounding noise, into 0.0.
                rounded.isetitem(i, frame.iloc[:, i].round(_places(decimals, column)) + 0.0)
        return rounded

    def verdicts(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Put claims (columns claim, rule, result, verdict) atop the page; return the frame.

        An optional column ``source`` says whose claim each is: "paper" or "ours".
        """
        flat = _flat(frame)
        rows = flat[VERDICT_COLUMNS].astype(str).to_dict("records")
        for row, source in zip(rows, flat.get("source", []), strict=False):
            if pd.notna(source):
                if source not in SOURCES:
                    raise InputError(f"A claim's source is 'paper' or 'ours', not {source!r}.")
                row["source"] = source
        _record("verdicts", rows=rows)
        return frame

    def note(self, text: str) -> None:
        """Print a plain sentence and put it on the page, highlighted if it starts "Warning"."""
        print(text)
        _record("note", text=text)

    def heading(self, text: str) -> None:
        """Start a section of the page. The notebook itself has Markdown for that."""
        _record("heading", text=text)

    def _path(self, name: str, suffix: str) -> Path:
        if not re.fullmatch(r"\w[\w.-]*", name):
            raise InputError(f"{name!r} cannot name a file. Use letters, digits, '_' and '-'.")
        return self.folder / f"{name}.{suffix}"


def versions() -> None:
    """Print the versions of Python and of the libraries that the results depend on."""
    found = [f"{name} {version(name)}" for name in ["rbflab-slmp", *LIBRARIES]]
    print(f"Python {platform.python_version()}", *found, sep=", ")


def _record(kind: str, **item: Any) -> None:
    item = {"kind": kind, "cell": channel.receive("cell id"), **item}
    channel.send("items", json.dumps(item) + "\n", append=True)


def _flat(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with one row of column names, and any index that says something."""
    if isinstance(frame.columns, pd.MultiIndex):
        frame = frame.set_axis([" ".join(map(str, c)).strip() for c in frame.columns], axis=1)
    row_numbers = frame.index.names == [None] and frame.index.dtype.kind in "iu"
    names = ["" if name is None else name for name in frame.index.names]
    return frame.reset_index(drop=row_numbers, names=names, allow_duplicates=True)


def _headed(frame: pd.DataFrame, headings: Mapping[str, str]) -> pd.DataFrame:
    if not headings:
        return frame
    frame = frame.rename(index=headings, columns=headings)
    return frame.rename_axis(index=headings, columns=headings)


def _places(decimals: int | dict[str, int], column: Any) -> int:
    return decimals if isinstance(decimals, int) else decimals.get(column, 2)


def _is_p(column: Any) -> bool:
    parts = column if isinstance(column, tuple) else [column]
    return any(P_VALUE.search(str(part)) for part in parts)


def _text(value: Any, column: Any, places: int) -> str:
    if pd.isna(value) is True:
        return ""
    if not pd.api.types.is_float(value):
        return str(value)
    # NumPy's rounding, so that the page agrees with the notebook on a final 5.
    rounded = np.round(value, places)
    if rounded == 0 and _is_p(column):
        return f"<{10**-places:.{places}f}"
    return f"{rounded:z.{places}f}"


def _as_text(
    frame: pd.DataFrame, decimals: int | dict[str, int], headed: pd.DataFrame
) -> dict[str, Any]:
    """Return a table's header, its cells as text, and which columns hold numbers."""
    columns = frame.columns
    places = [_places(decimals, column) for column in columns]
    return {
        "header": [str(column) for column in headed.columns],
        "rows": [
            list(map(_text, row, columns, places, strict=True))
            for row in headed.itertuples(index=False)
        ],
        "numeric": [dtype.kind in "iuf" for dtype in frame.dtypes],
    }


def _latex(
    name: str, caption: str, header: list[str], rows: list[list[str]], numeric: list[bool]
) -> str:
    # pandas leaves captions, "<" and a leading "[" unescaped.
    head, *body = (" & ".join(c.translate(LATEX) for c in row) + r" \\" for row in [header, *rows])
    caption = re.sub(r"^Table \d+\. ", "", caption)  # LaTeX numbers its tables itself.
    columns = "".join("r" if is_number else "l" for is_number in numeric)
    lines = [
        r"\begin{table}  % needs \usepackage{booktabs,graphicx}",
        rf"\centering\caption{{{caption.translate(LATEX)}}}\label{{tab:{name}}}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *[rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule", *body],
        *[r"\bottomrule", r"\end{tabular}}", r"\end{table}"],
    ]
    return "\n".join(lines) + "\n"
