import matplotlib.pyplot as plt
import pandas as pd
import pytest

from rbflab.study import plots


@pytest.fixture(autouse=True)
def no_window():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def test_users_text_is_never_read_as_a_formula():
    name = r"$\bad{$ <b>&"
    fig, axes = plots.panels([name])
    table = pd.DataFrame({"set": [name], "estimate": 1.0, "ci_low": 0.0, "ci_high": 3.0})
    plots.intervals(axes[name], table, "set", hue="set")
    plots.legend(fig)
    fig.canvas.draw()  # A formula with an unknown command raises here.
    assert axes[name].get_title() == r"\$\bad{\$ <b>&"


def test_intervals_are_drawn_in_their_rows():
    table = pd.DataFrame({"estimate": [1, 5], "ci_low": [0, 3], "ci_high": [4, 6]}, ["b", "a"])
    _, ax = plt.subplots()
    plots.intervals(ax, table.rename_axis("set"), "set")
    segments = [segment.tolist() for segment in ax.collections[0].get_segments()]
    assert segments == [[[0, 0], [4, 0]], [[3, 1], [6, 1]]]
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["b", "a"]
