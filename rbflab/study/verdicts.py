"""The rules that turn test results into verdicts on a claim.

Each returns a one-row table (claim, source, rule, result, verdict) for ``Output.verdicts``. The
source is "paper" for a claim that the paper makes, and "ours" for any other. Each result says
whether the verdict survives leaving out any one data set.
"""

from collections.abc import Callable, Mapping
from html import escape
from math import inf

import pandas as pd
from IPython.display import display

from rbflab.study.output import Output
from rbflab.study.stats import holm, t_test

# The outcome, from some cases and the test of their mean.
Judge = Callable[[pd.DataFrame, pd.Series], str]


def verdict(claim: str, rule: str, result: str, outcome: str, source: str = "ours") -> pd.DataFrame:
    """Return one claim as a table. The outcome is holds, holds in part, fails or inconclusive."""
    row = {"claim": claim, "source": source, "rule": rule, "result": result, "verdict": outcome}
    return pd.DataFrame([row])


def report(out: Output, *judged: pd.DataFrame) -> None:
    """Hand verdicts to the results page, and show each in the notebook as a short paragraph."""
    for row in out.verdicts(pd.concat(judged, ignore_index=True)).itertuples():
        whose = "The paper's claim" if row.source == "paper" else "Our claim"
        lines = f"{whose}: {row.claim.rstrip('.')}.", f"Verdict: {row.verdict}.", row.result
        html = '<p class="tex2jax_ignore mathjax_ignore">{} <strong>{}</strong><br>{}</p>'
        shown = {"text/html": html.format(*map(escape, lines)), "text/plain": "\n".join(lines)}
        display(shown, raw=True)


def describe(test: pd.Series, unit: str = "points", level: int = 95) -> str:
    """Return an estimate and its interval in words."""
    estimate, low, high = test[["estimate", "ci_low", "ci_high"]].astype(float).round(2)
    if pd.isna(low):
        return f"{estimate:+z.2f} {unit} (too few results differ to give an interval)"
    return f"{estimate:+z.2f} {unit} ({level}% interval {low:+z.2f} to {high:+z.2f})"


def always(
    claim: str,
    effect: str,
    cases: pd.DataFrame,
    mean: pd.Series,
    unit: str = "points",
    source: str = "ours",
) -> pd.DataFrame:
    """Judge a claim that ``effect`` is positive in every case.

    ``cases`` comes from :func:`~rbflab.study.stats.contrast`, and ``mean`` from ``overall``.
    """

    def judge(cases: pd.DataFrame, mean: pd.Series) -> str:
        if _significant(cases, -1).any() or (mean["p"] < 0.05 and mean["estimate"] < 0):
            return "fails"
        if mean["p"] < 0.05:
            return "holds" if (cases["estimate"] > 0).all() else "holds in part"
        return "inconclusive"

    rule = (
        f"Fails if {effect} is significantly negative in any case (Holm, over all cases) or on "
        "average. Otherwise holds if it is positive in every case and the 95% interval of its "
        "mean is above zero; in part if only the interval is."
    )
    positive = cases["estimate"] > 0
    result = (
        f"{effect[:1].upper()}{effect[1:]} is positive in {positive.sum()} of {len(cases)} cases"
        f"{_exceptions(positive)}; significantly positive in {_significant(cases, 1).sum()} and "
        "significantly negative in "
        f"{_significant(cases, -1).sum()}. Mean {describe(mean, unit)}."
    )
    result += _robustness(judge, cases, mean, 0.95)
    return verdict(claim, rule, result, judge(cases, mean), source)


def equivalent(
    claim: str,
    effect: str,
    cases: pd.DataFrame,
    mean: pd.Series,
    margin: float = 1.0,
    source: str = "ours",
) -> pd.DataFrame:
    """Judge a claim that ``effect`` is smaller than ``margin`` points either way.

    ``mean`` comes from ``overall(..., level=0.9)``: a 90% interval inside the margin is the same
    as two one-sided tests at 5%.
    """
    return _bounded(claim, effect, cases, mean, -margin, margin, source)


def no_worse(
    claim: str,
    effect: str,
    cases: pd.DataFrame,
    mean: pd.Series,
    margin: float = 2.0,
    source: str = "ours",
) -> pd.DataFrame:
    """Judge a claim that ``effect`` is above ``-margin`` points: the lower half of `equivalent`."""
    return _bounded(claim, effect, cases, mean, -margin, inf, source)


def improves(claim: str, gains: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Judge our claim that each of several comparisons shows a gain across the data sets.

    ``gains`` maps each comparison's name to its ``contrast``, with a row for each data set.
    """
    cases = pd.concat(gains, names=["comparison"])

    def tests(cases: pd.DataFrame) -> pd.DataFrame:
        parts = dict(list(cases.groupby("comparison", sort=False)))
        return pd.DataFrame(
            {k: t_test(p["estimate"]) if len(p) > 1 else p.iloc[0] for k, p in parts.items()}
        ).T

    def judge(cases: pd.DataFrame, mean: pd.Series) -> str:
        means = tests(cases)
        if _significant(means, -1).any():
            return "fails"
        if (won := _significant(means, 1)).any():
            return "holds" if won.all() else "holds in part"
        return "fails" if (means["ci_high"] < 1).all() else "inconclusive"

    rule = (
        "Fails if any comparison shows a significant loss (Holm, 5%). Otherwise holds if every "
        "one shows a significant gain, in part if some do, and fails if every 95% interval ends "
        "below +1 point."
    )
    result = " ".join(f"{name}: {describe(row)}." for name, row in tests(cases).iterrows())
    result += _robustness(judge, cases, pd.Series(), 0.95)
    return verdict(claim, rule, result, judge(cases, pd.Series()))


def _bounded(
    claim: str,
    effect: str,
    cases: pd.DataFrame,
    mean: pd.Series,
    low: float,
    high: float,
    source: str,
) -> pd.DataFrame:
    def inside(cases: pd.DataFrame) -> pd.Series:
        return cases["estimate"].between(low, high, inclusive="neither")

    def judge(cases: pd.DataFrame, mean: pd.Series) -> str:
        if low < mean["ci_low"] and mean["ci_high"] < high:
            return "holds" if inside(cases).all() else "holds in part"
        return "fails" if mean["ci_low"] > high or mean["ci_high"] < low else "inconclusive"

    met, missed = (f"within ±{high:g}", "outside") if high < inf else (f"above {low:g}", "below")
    rule = (
        f"Holds if {effect} is {met} in every case and so is the 90% interval of its "
        f"mean; in part if only the interval is. Fails if the interval is wholly {missed}."
    )
    clear = ((cases["ci_low"] > high) | (cases["ci_high"] < low)).sum()
    result = (
        f"{effect[:1].upper()}{effect[1:]} is {met} in {inside(cases).sum()} of {len(cases)} cases"
        f"{_exceptions(inside(cases))}. In {clear or 'none'} of the cases, the case's own "
        f"interval is wholly {missed}. "
        f"Mean {describe(mean, level=90)}.{_robustness(judge, cases, mean, 0.9)}"
    )
    return verdict(claim, rule, result, judge(cases, mean), source)


def _significant(tests: pd.DataFrame, sign: int) -> pd.Series:
    return (holm(tests["p"]) < 0.05) & (sign * tests["estimate"] > 0)


def _robustness(judge: Judge, cases: pd.DataFrame, mean: pd.Series, level: float) -> str:
    """Return a sentence on how the outcome changes when each data set in turn is left out."""
    by_set = cases["estimate"].groupby("dataset", sort=False).mean()
    if len(by_set) < 3:
        return ""
    others: dict[str, list[str]] = {}
    for name in by_set.index:
        rest = cases[cases.index.get_level_values("dataset") != name]
        others.setdefault(judge(rest, t_test(by_set.drop(name), level=level)), []).append(name)
    others.pop(judge(cases, mean), None)
    changes = [f'"{outcome}" without {" or ".join(names)}' for outcome, names in others.items()]
    if not changes:
        return " The verdict is the same with any one set left out."
    return f" It becomes {', and '.join(changes)}."


def _exceptions(agrees: pd.Series) -> str:
    names = agrees.index[~agrees].to_frame().astype(str).to_numpy()
    return (
        f" (not {', '.join(map(' '.join, names))})" if 0 < len(names) < min(9, len(agrees)) else ""
    )
