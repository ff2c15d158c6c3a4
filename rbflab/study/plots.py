"""One look for every figure, and the layouts that several notebooks share."""

import textwrap
from collections.abc import Iterable, Sequence
from math import ceil

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PALETTE = sns.color_palette("colorblind")
MARKERS = "osD^vP<X>*"


def use_style() -> None:
    """Set the colour-blind-safe style, with a layout that keeps labels apart."""
    rc = {"figure.constrained_layout.use": True, "grid.color": "0.92", "legend.frameon": False}
    rc |= {"axes.spines.top": False, "axes.spines.right": False}
    rc |= {"figure.constrained_layout.h_pad": 0.08, "figure.constrained_layout.w_pad": 0.08}
    sns.set_theme(style="whitegrid", palette=PALETTE, font="DejaVu Sans", font_scale=0.85, rc=rc)


def label(text: object) -> str:
    """Return a user's text as a label: wrapped, and never read as a formula."""
    return textwrap.fill(str(text), 26).replace("$", r"\$")


def panels(names: Iterable[str], columns: int = 3) -> tuple[Figure, dict[str, Axes]]:
    """Return a figure with a titled panel for each name."""
    names = list(names)
    columns = min(columns, len(names))
    rows = ceil(len(names) / columns)
    fig = plt.figure(figsize=(max(3.3 * columns, 6.5), max(2.4 * rows + 0.8, 3.8)))
    return fig, {
        name: fig.add_subplot(rows, columns, i, title=label(name))
        for i, name in enumerate(names, start=1)
    }


def legend(fig: Figure, title: str | None = None, columns: int = 5) -> None:
    """Put the first panel's legend above the whole figure."""
    handles, labels = fig.axes[0].get_legend_handles_labels()
    fig.legend(handles, labels, title=title, loc="outside upper center", ncols=columns)


def sigma_axis(ax: Axes, sigmas: Sequence[float]) -> None:
    """Make the x axis a log scale of multiples of the automatic width."""
    ax.set_xscale("log", base=2)
    names = [f"1/{1 / s:g}" if s < 1 and 1 / s % 1 == 0 else f"{s:g}" for s in sigmas]
    ax.set_xticks(sigmas, names)
    ax.set_xlabel("sigma (x automatic width)")


def intervals(
    ax: Axes, table: pd.DataFrame, y: str, hue: str | None = None, value: str = "estimate"
) -> None:
    """Draw ``value`` from ``ci_low`` to ``ci_high``: a row for each ``y``, a colour per ``hue``."""
    table = table.reset_index()
    table["row"], names = table[y].factorize()
    groups = table.groupby(hue, sort=False) if hue else [("", table)]
    for i, (name, part) in enumerate(groups):
        rows = part["row"] + 0.6 * (i - (len(groups) - 1) / 2) / len(groups)
        bars = np.abs(part[["ci_low", "ci_high"]].to_numpy().T - part[value].to_numpy())
        marker = MARKERS[i % len(MARKERS)]
        ax.errorbar(part[value], rows, xerr=bars, fmt=marker, markersize=5, label=label(name))
    ax.set_yticks(range(len(names)), map(label, names))
    ax.set_ylim(len(names) - 0.5, -0.5)
