"""The pictures that the lessons share: classes on a plane, curves, and a network's wiring."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rbflab.study.plots import MARKERS, PALETTE, legend

STYLES = "-", "--", "-.", ":", (0, (7, 1.5)), (0, (4, 1, 1, 1, 1, 1))


def planes(X: NDArray, y: NDArray, titles: Sequence[str]) -> tuple[Figure, list[Axes]]:
    """Return a panel for each title, with rows of two features marked by their class number."""
    columns = min(len(titles), 3)
    rows = -(-len(titles) // columns)
    fig = plt.figure(figsize=((5.5, 9.5, 10)[columns - 1], (3.9, 3.9, 2.9)[columns - 1] * rows))
    for i, title in enumerate(titles, start=1):
        ax = fig.add_subplot(rows, columns, i, title=title)
        ax.set_aspect("equal" if columns < 3 else "auto")
        points(ax, X, y)
        if columns == 3:  # Small panels need the room.
            ax.set(xlabel="", ylabel="")
    legend(fig)
    return fig, fig.axes


def points(ax: Axes, X: NDArray, y: NDArray) -> None:
    """Mark the rows by class, in a frame a little wider than the partition's root box."""
    size = 24 if len(X) > 10 else 90
    for k in np.unique(y):
        style: dict = {"color": PALETTE[k], "edgecolors": "white", "linewidths": 0.4, "zorder": 3}
        ax.scatter(X[y == k, 0], X[y == k, 1], size, marker=MARKERS[k], label=f"class {k}", **style)
    reach = 0.12 * np.ptp(X, axis=0)
    across, up = np.c_[X.min(axis=0) - reach, X.max(axis=0) + reach]
    ax.set(xlabel="feature 1", ylabel="feature 2", xlim=across, ylim=up)
    ax.grid(False)


def boxes(ax: Axes, lower: NDArray, upper: NDArray, labels: Sequence[int] | None = None) -> None:
    """Outline boxes. With ``labels``, tint each by its class, or grey where that is -1."""
    ends = zip(lower, upper, strict=True)
    corners = [[(a, b), (c, b), (c, d), (a, d)] for (a, b), (c, d) in ends]
    tints = [] if labels is None else ["0.7" if k < 0 else (*PALETTE[k], 0.2) for k in labels]
    ax.add_collection(PolyCollection(corners, facecolors=tints, edgecolors="0.3", linewidths=0.6))


def centers(ax: Axes, positions: NDArray) -> None:
    """Mark each centre with a cross."""
    ax.plot(*positions.T, "+", color="black", markersize=7, zorder=4)


def regions(ax: Axes, predict: Callable[[NDArray], NDArray], steps: int = 300) -> None:
    """Tint the whole panel by the class number that ``predict`` gives each point."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    mesh = np.dstack(np.meshgrid(np.linspace(left, right, steps), np.linspace(bottom, top, steps)))
    classes = predict(mesh.reshape(-1, 2)).reshape(steps, steps)
    style: dict = {"cmap": ListedColormap(PALETTE), "vmin": -0.5, "vmax": len(PALETTE) - 0.5}
    ax.imshow(classes, origin="lower", extent=(left, right, bottom, top), alpha=0.22, **style)


def lines(table: pd.DataFrame, ylabel: str, **axes: Any) -> Figure:
    """Draw each column against the index, with markers if it is short. ``axes`` go to the axes."""
    fig, ax = plt.subplots(figsize=(7.5, 3.3))
    for i, (name, values) in enumerate(table.items()):
        marker = MARKERS[i] if len(table) < 15 else ""
        ax.plot(values, linestyle=STYLES[i % len(STYLES)], marker=marker, label=name)
    ax.set(xlabel=table.index.name, ylabel=ylabel, **axes)
    if table.shape[1] > 1:
        fig.legend(loc="outside right center", title=table.columns.name)
    return fig


def fits(
    sample: tuple[NDArray, NDArray],
    truth: tuple[NDArray, NDArray],
    predictions: Mapping[str, NDArray],
    band: tuple[NDArray, str] | None = None,
) -> Figure:
    """Draw a panel for each prediction of a curve, at the x of ``truth``, over the ``sample``.

    ``band`` is a half-width to shade around the predictions, and its name.
    """
    x, wanted = truth[0].ravel(), truth[1]
    size = max(7.5, 3.4 * len(predictions)), 3.4
    fig, axes = plt.subplots(1, len(predictions), figsize=size, sharey=True, squeeze=False)
    for ax, (title, values) in zip(axes[0], predictions.items(), strict=True):
        ax.plot(*sample, "o", color="0.4", markersize=3.5, label="sample", zorder=3)
        ax.plot(x, wanted, "--", color="0.2", linewidth=1, label="true curve")
        ax.plot(x, values, linewidth=2, label="network")
        if band:
            ax.fill_between(x, values - band[0], values + band[0], alpha=0.2, label=band[1])
        ax.set(title=title, xlabel="$x$")
    reach = 0.3 * np.ptp(wanted)  # A wild prediction leaves the frame, and hides nothing else.
    axes[0, 0].set(ylabel="$y$", ylim=(wanted.min() - reach, wanted.max() + reach))
    legend(fig)
    return fig


def network(model: Any, inputs: Sequence[str], outputs: Sequence[str]) -> Figure:
    """Draw a small fitted network, with each centre below its node and negative weights dashed."""
    fig, ax = plt.subplots(figsize=(9, 1 + 0.9 * len(model.centers_)))
    left, middle, right = (
        (n - 1) / 2 - np.arange(n) for n in map(len, (inputs, model.centers_, outputs))
    )
    bump, largest = np.linspace(-0.17, 0.17, 40), np.abs(model.coef_).max()
    for height, center, weights in zip(middle, model.centers_, model.coef_.T, strict=True):
        for start in left:
            ax.plot([0, 2], [start, height], color="0.75", linewidth=0.8)
        for end, weight in zip(right, weights, strict=True):
            color, style = (PALETTE[0], "-") if weight > 0 else (PALETTE[3], "--")
            ax.plot([2, 4], [height, end], style, color=color, lw=0.4 + 5 * abs(weight) / largest)
        ax.plot(2 + bump, height - 0.1 + 0.25 * np.exp(-((bump / 0.08) ** 2)), c="0.15", zorder=4)
        text = "(" + ", ".join(f"{value:.1f}" for value in center) + ")"
        ax.text(2, height - 0.45, text, ha="center", bbox={"color": "white", "pad": 0.5})
    titles = "Inputs", f"Gaussians, sigma = {model.widths_[0]:.2f}", "Outputs"
    for x, heights, size in (0, left, 300), (2, middle, 1500), (4, right, 700):
        ax.scatter([x] * len(heights), heights, size, "white", edgecolors="0.15", zorder=3)
        ax.text(x, middle[0] + 0.5, titles[x // 2], ha="center", weight="bold")
    for height, name in zip(left, inputs, strict=True):
        ax.text(-0.2, height, name, ha="right", va="center")
    for height, name in zip(right, outputs, strict=True):
        ax.text(4, height, r"$\Sigma$", ha="center", va="center", zorder=4)
        ax.text(4.25, height, name, va="center")
    ax.set(xlim=(-1.2, 5), ylim=(middle[-1] - 0.5, middle[0] + 0.7))
    ax.axis("off")
    return fig
