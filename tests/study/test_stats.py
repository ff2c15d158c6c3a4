import numpy as np
import pandas as pd
import pingouin
import pytest
from scipy import stats as scipy_stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import DescrStatsW

from rbflab.core.errors import InputError
from rbflab.study import stats, verdicts

A_MINUS_B = {"a": 1, "b": -1}


def two_models(differences, n_train=90, n_test=10):
    """Return a runner's table in which model a leads b by differences[dataset][run]."""
    return pd.DataFrame(
        {"dataset": f"set{i}", "run": run, "model": model, "accuracy": 70.0 + run + lead * gap}
        | {"n_train": n_train, "n_test": n_test}
        for i, gaps in enumerate(differences)
        for run, gap in enumerate(gaps)
        for model, lead in [("a", 1), ("b", 0)]
    )


def test_uncorrected_test_gives_students_sleep_result():
    # Student's sleep data: t = 4.0621 on 9 degrees of freedom.
    result = stats.t_test([1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4])
    assert list(result) == pytest.approx([1.58, 0.7001142, 2.4598858, 0.002833], abs=1e-6)


def test_correction_divides_t_by_the_known_factor():
    gaps = np.random.default_rng(0).normal(1, 2, 20)
    plain = scipy_stats.ttest_1samp(gaps, 0).statistic
    expected = 2 * scipy_stats.t.sf(plain / np.sqrt(1 + 20 * 30 / 70), 19)
    result = stats.contrast(two_models([gaps], 70, 30), "model", A_MINUS_B)
    assert result.loc["set0", "p"] == pytest.approx(expected)


def test_correction_keeps_false_positives_near_five_percent_on_overlapping_splits():
    rng = np.random.default_rng(0)
    # Two fixed rules, equally good in the population, compared on 20 test sets from one table.
    tables = rng.choice([-1.0, 0.0, 1.0], (1000, 150))
    gaps = [rng.permuted(np.tile(rows, (20, 1)), axis=1)[:, :50].mean(axis=1) for rows in tables]
    assert np.mean(scipy_stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05) > 0.4
    assert 0.03 < np.mean([stats.t_test(gap, 50 / 100)["p"] < 0.05 for gap in gaps]) < 0.08


def test_holm_equals_statsmodels():
    p = pd.Series(np.random.default_rng(0).random(20).round(2) ** 3)
    np.testing.assert_allclose(stats.holm(p), multipletests(p, method="holm")[1])
    assert stats.holm(pd.Series([0.01, np.nan])).fillna(-1).tolist() == [0.02, -1]


def test_holm_runs_across_data_sets_within_each_other_group():
    rng = np.random.default_rng(1)
    runs = pd.concat(two_models(rng.normal(1, 1, (4, 8))).assign(scale=s) for s in "xy")
    table = stats.contrast(runs, "model", A_MINUS_B, by=["dataset", "scale"])
    for _, family in table.groupby("scale"):
        expected = pingouin.multicomp(family["p"].to_numpy(), method="holm")[1]
        np.testing.assert_allclose(family["p_holm"], expected)


def test_overall_counts_each_data_set_once():
    gaps = np.random.default_rng(2).normal(1, 1, (6, 5))
    expected = scipy_stats.ttest_1samp(gaps.mean(axis=1), 0)
    result = stats.overall(two_models(gaps), "model", A_MINUS_B)
    assert list(result[1:]) == pytest.approx([*expected.confidence_interval(), expected.pvalue])


def test_overall_of_one_data_set_is_its_corrected_test():
    result = stats.overall(two_models([[1, 2, 4]]), "model", A_MINUS_B)
    assert list(result) == pytest.approx(list(stats.t_test([1, 2, 4], 10 / 90)))


def test_degenerate_samples():
    assert list(stats.t_test([0.1 + 0.2 - 0.3] * 6)) == [0, 0, 0, 1]
    np.testing.assert_equal(list(stats.t_test([0, 0])), [0, np.nan, np.nan, 1])
    np.testing.assert_equal(list(stats.t_test([2, 2])), [2, np.nan, np.nan, 0.5])
    assert stats.contrast(two_models([[1]]), "model", A_MINUS_B).iloc[0, 1:].isna().all()


def test_unpaired_rows_are_refused():
    with pytest.raises(InputError, match="Some splits lack"):
        stats.contrast(two_models([[1, 2]]).iloc[1:], "model", A_MINUS_B)


def test_summary_stays_within_percentages():
    table = stats.summarise(two_models([[30, 0, 28]], 10, 90), ["dataset", "model"])
    assert table.loc[("set0", "a")].tolist() == pytest.approx([271 / 3, 0, 100])
    # Model b scores 70, 71 and 72, so its standard deviation is one.
    half = scipy_stats.t.ppf(0.975, 2) * np.sqrt(1 / 3 + 90 / 10)
    assert table.loc[("set0", "b")].tolist() == pytest.approx([71, 71 - half, 71 + half])


@pytest.mark.parametrize("degree", [1, 2])
def test_trend_gives_the_polynomial_coefficient(degree):
    levels, values = [0.25, 0.5, 1, 2, 8], np.array([3, 1, 4, 1, 5])
    weights = list(stats.trend(levels, degree).values())
    assert weights @ values == pytest.approx(np.polyfit(np.log2(levels), values, degree)[0])


def judge(rule, set_means, level, spread=0.1):
    runs = two_models(np.add.outer(set_means, [-spread, 0, spread]))
    mean = stats.overall(runs, "model", A_MINUS_B, level=level)
    return rule("claim", "the lead", stats.contrast(runs, "model", A_MINUS_B), mean).iloc[0]


@pytest.mark.parametrize(
    ("set_means", "spread", "expected"),
    [
        ([3, 4, 5], 0.1, "holds"),
        ([5, 5, 5, 5, 5, 5, 0], 0.1, "holds in part"),
        ([-3, -4, -5], 9, "fails"),
        ([5, 5, -5], 0.1, "fails"),
        ([5, 5, 5, 5, 5, 5, 5, -1], 0.1, "fails"),
        ([5, 5, -5], 9, "inconclusive"),
        ([1], 9, "inconclusive"),
        ([1], 0, "inconclusive"),
    ],
)
def test_always(set_means, spread, expected):
    assert judge(verdicts.always, set_means, 0.95, spread)["verdict"] == expected


@pytest.mark.parametrize(("rule", "expected"), [("always", "holds"), ("equivalent", "fails")])
def test_a_verdict_needs_no_words(rule, expected):
    def wordless(claim, effect, *tests):
        return getattr(verdicts, rule)("", "", *tests)

    assert judge(wordless, [4, 5, 5, 6], 0.95)["verdict"] == expected


def test_a_verdict_says_which_set_it_hangs_on():
    assert 'becomes "holds" without set6.' in judge(verdicts.always, [5] * 6 + [0], 0.95)["result"]
    assert "same with any one set" in judge(verdicts.always, [4, 5, 5, 6], 0.95)["result"]


@pytest.mark.parametrize(
    ("second", "expected"),
    [([3, 4, 5, 4], "holds"), ([3, -4, 5, 0], "holds in part"), ([-3, -4, -5, -4], "fails")],
)
def test_a_significant_loss_counts_against_a_gain(second, expected):
    gains = {
        str(i): stats.contrast(two_models(np.add.outer(means, [-1, 1])), "model", A_MINUS_B)
        for i, means in enumerate([[5, 6, 7, 6], second])
    }
    assert verdicts.improves("claim", gains).loc[0, ["verdict", "source"]].tolist() == [
        expected,
        "ours",
    ]


def test_wins_are_counted_by_split():
    wins = stats.split_wins(two_models([[1, 2, 0], [-1, 0, 0]]), "model", A_MINUS_B)
    assert wins.to_numpy().tolist() == [[2, 1, 0], [0, 2, 1]]


def test_result_names_the_exceptions():
    assert "2 of 3 cases (not set2)" in judge(verdicts.always, [5, 5, -5], 0.95)["result"]


@pytest.mark.parametrize(
    ("set_means", "expected"),
    [
        ([0.1, -0.1, 0.2], "holds"),
        ([0, 0, 0, 0, 0, 0, 1.5], "holds in part"),
        ([-3, -3.1, -3.2], "fails"),
        ([0.9, -0.9], "inconclusive"),
    ],
)
def test_equivalent(set_means, expected):
    assert judge(verdicts.equivalent, set_means, 0.9)["verdict"] == expected


@pytest.mark.slow
def test_equivalence_is_two_one_sided_tests():
    samples = np.random.default_rng(3).normal(0.5, 0.7, (20, 9))
    ours = [judge(verdicts.equivalent, x, 0.9)["verdict"].startswith("holds") for x in samples]
    assert ours == [DescrStatsW(x).ttost_mean(-1, 1)[0] < 0.05 for x in samples]
    assert 0 < sum(ours) < len(ours)


@pytest.mark.parametrize(
    ("set_means", "expected"),
    [
        ([-1, -1.1, -1.2], "holds"),
        ([9, 10, 11], "holds"),
        ([0, 0, 0, 0, 0, 0, -2.5], "holds in part"),
        ([-3, -3.1, -3.2], "fails"),
        ([1.9, -1.9], "inconclusive"),
    ],
)
def test_no_worse(set_means, expected):
    assert judge(verdicts.no_worse, set_means, 0.9)["verdict"] == expected


def test_versus_tests_each_level_against_the_control():
    runs = two_models([[3, 1], [1, -1], [-2, 0], [5, 5]])
    third = two_models([[9, 9], [8, 8], [9, 7], [7, 7]]).query("model == 'a'").assign(model="c")
    table = stats.versus(pd.concat([third, runs]), "model", "b")
    assert list(table.index) == ["c", "a"]
    p = [scipy_stats.ttest_1samp(gaps, 0).pvalue for gaps in ([9, 8, 8, 7], [2, 0, -1, 5])]
    assert list(table["estimate"]) == [8, 1.5]
    assert list(table["p_holm"]) == pytest.approx([2 * p[0], p[1]])
    assert table[["wins", "ties", "losses"]].to_numpy().tolist() == [[4, 0, 0], [2, 1, 1]]
