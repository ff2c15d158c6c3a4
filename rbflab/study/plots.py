"""One look for every figure, and the layouts that several notebooks share."""

import textwrap
from collections.abc import Iterable, Sequence
from itertools import combinations
from math import ceil
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbflab.study.stats import means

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


def forest(table: pd.DataFrame, xlabel: str) -> Figure:
    """Draw differences and their intervals: a row for each label, a colour per second label."""
    table = table.rename_axis(["name", "kind"][: table.index.nlevels])
    hue, n_rows = "kind" if table.index.nlevels > 1 else None, len(table.index.unique("name"))
    fig, ax = plt.subplots(figsize=(7.5, 1.3 + 0.34 * n_rows))
    ax.axvline(0, color="0.3", linewidth=0.8)
    intervals(ax, table, "name", hue)
    ax.set_xlabel(xlabel)
    if hue:
        legend(fig)
    return fig


def width_curves(accuracy: pd.Series, xlabel: str, spread: pd.Series | None = None) -> Figure:
    """Draw accuracy by (data set, line, multiple of the width), in a panel for each set.

    A band around each line covers the values that ``spread`` has under the same three labels.
    """
    fig, axes = panels(accuracy.index.unique(0))
    for name, ax in axes.items():
        for i, (line, curve) in enumerate(accuracy[name].groupby(level=0, sort=False)):
            curve, marker = curve.droplevel(0).sort_index(), MARKERS[i % len(MARKERS)]
            ax.plot(curve, marker=marker, markersize=4, label=_level(line))
            if spread is not None:
                ends = spread[name][line].groupby(level=0)
                ax.fill_between(curve.index, ends.min(), ends.max(), alpha=0.25, linewidth=0)
        sigma_axis(ax, curve.index)
        ax.set_xlabel("")
    fig.supxlabel(xlabel, fontsize="medium")
    fig.supylabel("Mean test accuracy (%)", fontsize="medium")
    legend(fig)
    return fig


def heatmap(colours: pd.DataFrame, bar: str, **options: Any) -> Figure:
    """Draw a table with a column for each data set. ``options`` go to seaborn's heatmap."""
    fig, ax = plt.subplots(figsize=(4.5 + 0.6 * colours.shape[1], 1.5 + 0.32 * len(colours)))
    sns.heatmap(colours.rename(index=label, columns=label), cbar_kws={"label": bar}, **options)
    ax.set(xlabel="", ylabel="")
    plt.setp(ax.get_xticklabels(), rotation=30, ha="right")
    return fig


def main_effects(runs: pd.DataFrame, factors: Sequence[str]) -> Figure:
    """Draw each factor's effect on every data set in grey, and the mean effect in black."""
    fig, axes = panels(factors, columns=2 if len(factors) == 4 else 3)
    for factor, ax in axes.items():
        by_set = means(runs, [factor, "dataset"]).unstack(sort=False)
        centred = (by_set - by_set.mean()).to_numpy()
        ax.plot(centred, color="0.7", linewidth=0.8)
        ax.plot(centred.mean(axis=1), "o-", color="black")
        _level_axis(ax, by_set.index)
        if ax is not fig.axes[0]:
            ax.sharey(fig.axes[0])
    fig.axes[0].autoscale(axis="y")
    fig.supylabel("accuracy minus the set's mean (points)", fontsize="medium")
    return fig


def interactions(runs: pd.DataFrame, factors: Sequence[str]) -> Figure:
    """Draw mean accuracy for each pair of factors. Lines that are not parallel interact."""
    most_first = sorted(factors, key=lambda factor: -runs[factor].nunique())
    pairs = list(combinations(most_first, 2))
    fig, axes = panels(f"{across} x {lines}" for across, lines in pairs)
    fig.set_figheight(3.9 * ceil(len(pairs) / 3))
    for (across, lines), ax in zip(pairs, axes.values(), strict=True):
        cells = means(runs, [across, lines]).unstack(sort=False)
        for i, (level, curve) in enumerate(cells.items()):
            marker = MARKERS[i % len(MARKERS)]
            ax.plot(curve.to_numpy(), marker=marker, markersize=4, label=_level(level))
        _level_axis(ax, cells.index)
        ax.set_xlabel(across)
        if ax is not fig.axes[0]:
            ax.sharey(fig.axes[0])
        below: dict = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.22), "columnspacing": 0.8}
        ax.legend(title=lines, ncols=3, fontsize="small", **below)
    fig.axes[0].autoscale(axis="y")
    fig.supylabel("mean accuracy (%)", fontsize="medium")
    return fig


def _level(level: object) -> str:
    return f"{level:g}" if isinstance(level, float) else label(level)


def _level_axis(ax: Axes, levels: Sequence[Any]) -> None:
    short = {1 / n: f"1/{n}" for n in (2, 4, 8, 16)}  # As decimals, these run into each other.
    names = [short.get(level) or _level(level) for level in levels]
    ax.set_xticks(range(len(names)), names)
    if sum(map(len, names)) > 28:
        plt.setp(ax.get_xticklabels(), rotation=20, ha="right")


def dots(table: pd.DataFrame, logarithmic: Sequence[str] = ()) -> Figure:
    """Draw a row for each model and a panel for each column, with each value beside its dot."""
    size = 1.8 + 2.7 * table.shape[1], 1 + 0.36 * len(table)
    fig, axes = plt.subplots(1, table.shape[1], figsize=size, sharey=True, squeeze=False)
    for ax, (name, values) in zip(axes[0], table.items(), strict=True):
        ax.set(xlabel=name, xscale="log" if name in logarithmic else "linear")
        ax.plot(values.to_numpy(), range(len(table)), "o")
        for row, value in enumerate(values):
            text = f"{value:,.{int(value < 100)}f}"
            ax.annotate(text, (value, row), (6, 0), textcoords="offset points", va="center")
        ax.margins(x=0.22)
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params(which="minor", labelbottom=False)
    axes[0, 0].set_yticks(range(len(table)), map(label, table.index))
    axes[0, 0].set_ylim(len(table) - 0.5, -0.5)
    return fig
