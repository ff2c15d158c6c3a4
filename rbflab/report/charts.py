"""Charts that carry a user's labels. They are HTML, so the browser draws any script and wraps."""

import json
from base64 import b64encode
from collections.abc import Mapping
from html import escape

import numpy as np
import pandas as pd
from IPython.display import display

from rbflab.report.summary import amount
from rbflab.study import channel
from rbflab.study.output import CAPTION

INK, SOFT = "#0173b2", "font-size:.85em;color:#566170"


def show(html: str, caption: str) -> None:
    """Show a chart in the notebook, and hand it to the runner for the report's page."""
    display({"text/html": CAPTION.format(escape(caption)) + html, "text/plain": caption}, raw=True)
    item = {"kind": "chart", "cell": channel.receive("cell id"), "html": html, "caption": caption}
    channel.send("items", json.dumps(item) + "\n", append=True)


def bars(values: pd.Series, unit: str = "", span: tuple[float, float] | None = None) -> str:
    """Return a labelled bar from zero for each value."""
    low, high = span or (values.min(), values.max())
    low, width = min(low, 0), (max(high, 0) - min(low, 0)) or 1
    rows = [
        '<div style="display:flex;justify-content:space-between;gap:1em;margin-top:.3em">'
        f"<bdi>{_text(label)}</bdi><span>{amount(value)}{unit}</span></div>"
        f'<div style="border-top:6px solid {INK};width:{abs(value) / width:.1%};'
        f'margin-left:{(min(value, 0) - low) / width:.1%}"></div>'
        for label, value in values.items()
    ]
    return f'<div style="max-width:36em;font-size:.9em">{"".join(rows)}</div>'


def curve(values: pd.Series, unit: str, span: tuple[float, float]) -> str:
    """Return a line over the index's range, whose height is ``span``, with its ends labelled."""
    x = np.asarray((values.index - values.index[0]) / (values.index[-1] - values.index[0]))
    y = (values.to_numpy().clip(*span) - span[0]) / ((span[1] - span[0]) or 1)
    points = " ".join(f"{2 + 236 * a:.1f},{98 - 96 * b:.1f}" for a, b in zip(x, y, strict=True))
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 240 100">'
        f'<polyline points="{points}" fill="none" stroke="{INK}" stroke-width="2"/></svg>'
    )
    ends = "display:flex;justify-content:space-between"
    return (
        f'<div style="display:grid;grid-template-columns:auto 1fr;gap:0 .4em;{SOFT}">'
        f'<div style="{ends};flex-direction:column;text-align:right">'
        f"<span>{amount(span[1], 9)}{unit}</span><span>{amount(span[0], 9)}{unit}</span></div>"
        # An image, since JupyterLab removes inline SVG from a notebook that it has not run itself.
        f'<img src="data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}" '
        'style="width:100%;border-left:1px solid #aab;border-bottom:1px solid #aab" '
        f'alt="From {amount(values.iloc[0])} to {amount(values.iloc[-1])}{unit}">'
        f'<span></span><div style="{ends}"><span>{_text(values.index[0])}</span>'
        f"<span>{_text(values.index[-1])}</span></div></div>"
    )


def panels(effects: Mapping[str, pd.Series], unit: str = "") -> str:
    """Return a titled panel for each series, all on one scale: a line for a quantity, or bars."""
    every = np.concatenate(list(effects.values()))
    places = 2 - int(np.floor(np.log10(np.ptp(every) or 1)))
    span, parts = (round(every.min(), places), round(every.max(), places)), []
    for title, values in effects.items():
        draw = curve if values.index.dtype.kind in "iufmM" and len(values) > 2 else bars
        parts.append(f"<div><b>{_text(title)}</b>{draw(values, unit, span)}</div>")
    grid = "display:grid;grid-template-columns:repeat(auto-fill,minmax(15em,1fr));gap:1.5em 2em"
    return f'<div style="{grid};overflow-wrap:anywhere">{"".join(parts)}</div>'


def _text(label: object) -> str:
    if isinstance(label, pd.Timestamp):
        label = f"{label:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return escape(amount(label, 6) if isinstance(label, float) else str(label))
