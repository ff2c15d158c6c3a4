import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import rbflab
from rbflab.batch.results import report_folder
from rbflab.cli import main


def run(line, status=0):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def predicted(options=""):
    run(f"predict m t.csv --out p.csv {options}")
    return pd.read_csv("p.csv")


@pytest.fixture(autouse=True)
def visits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame({"patient": np.arange(n) // 5, "x": rng.normal(size=n).round(3)})
    table["day"], table["w"] = pd.date_range("2024-01-01", periods=n), rng.integers(4, size=n)
    table["y"] = (table["x"] + rng.normal(size=n)).round(3)
    table.to_csv("t.csv", index=False)
    return table


def test_level_sets_how_often_the_bounds_hold(visits):
    assert "name that column with --group" in run("fit t.csv --target y --model m")
    for option, level in ("", 0.9), ("--level 0.5", 0.5):
        results = predicted(option)
        assert list(results)[-3:] == ["prediction", "lower", "upper"]
        expected = rbflab.load("m").predict_interval(visits.drop(columns="y"), level)
        np.testing.assert_allclose(results[["lower", "upper"]], expected, atol=1e-4)
        held = results["y"].between(results["lower"], results["upper"]).mean()
        assert held == pytest.approx(level, abs=0.1)
    run("predict m t.csv --level 90", 2)
    assert "needs a model that gives probabilities" in run("predict m t.csv --threshold 0.2", 1)


@pytest.mark.parametrize("rare", ["alarm", "wrong"])
def test_a_threshold_is_about_the_rarer_class_unless_told(visits, rare):
    visits.assign(y=np.where(visits["y"] > 1.5, rare, "ok")).to_csv("t.csv", index=False)
    run("fit t.csv --target y --model m")
    plain = predicted()
    for option, label, chance in ("0.15", rare, 0.15), ("ok=0.95", "ok", 0.95):
        results = predicted(f"--threshold {option}")
        assert (results["prediction"] == label).equals(plain[f"probability_{label}"] >= chance)
        assert results.drop(columns="prediction").equals(plain.drop(columns="prediction"))
        assert not results.equals(plain)
    for option, message in ("20", "from 0 to 1"), ("nan", "from 0 to 1"), ("okk=0.1", "'ok'?"):
        assert message in run(f"predict m t.csv --threshold {option}", 1)


def test_group_and_weight_reach_the_network_and_are_not_needed_later(visits):
    output = run("fit t.csv --target y --model m --group Patient --weight w")
    assert "tuned for a new 'patient'" in output
    X = visits[["x", "day"]]
    network = rbflab.AutoRBFRegressor().fit(X, visits["y"], visits["w"], visits["patient"])
    X.to_csv("t.csv", index=False)
    np.testing.assert_allclose(predicted()["prediction"], network.predict(X), atol=1e-4)


def test_a_time_may_order_the_rows_without_predicting():
    output = run("fit t.csv --target y --model m --time day --column day=ignore")
    assert "tuned for a later period of 'day'" in output
    assert "Ignored: 'day'" in output


def test_fit_tells_of_a_wild_target(visits):
    visits.assign(y=visits["y"].mask(visits.index == 3, 99999)).to_csv("t.csv", index=False)
    assert "Warning: Left out 1 row" in run("fit t.csv --target y --model m")


@pytest.mark.parametrize("command", ["report", "fit --model m"])
@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--group patiet", "Did you mean 'patient'?"),
        ("--time y", "is the target"),
        ("--weight x", "line 3, column 'x': the weight is missing or negative"),
        ("--weight day", "must hold numbers"),
        ("--time side", "must hold dates or numbers"),
        ("--group side", "needs 3 groups"),
        ("--time one", "needs 4 periods"),
        ("--time none", "must hold dates"),
    ],
)
def test_a_column_that_cannot_play_its_role_is_refused(visits, command, option, message):
    visits.assign(side=["l", "r"] * 100, one=1, none=np.nan).to_csv("t.csv", index=False)
    assert message in run(f"{command} t.csv --target y {option}", 1)


def test_no_report_takes_the_folder_of_another():
    def take(data, target):
        folder = report_folder(Path("results"), Path(data), target)
        folder.mkdir(parents=True, exist_ok=True)
        entry = {"09_your_data": {"parameters": {"data": data, "target": target}}}
        (folder / "manifest.json").write_text(json.dumps({"notebooks": entry}))
        return folder.name

    asked = [("t.csv", "y"), ("t.csv", "x/z"), ("old/t.csv", "x/z"), ("./t.csv", "y")]
    assert [take(*pair) for pair in asked] == [
        "report-t",
        "report-t-x-z",
        "report-t-x-z-2",
        "report-t",
    ]
    assert "holds the report on 'y'" in run("report t.csv --target x --out results/report-t", 1)


@pytest.mark.slow
def test_a_report_answers_each_question_first():
    run("report t.csv --target -1 --group patient --time day --weight w -j 1")
    scores = pd.read_csv("results/report-t/figures/report_scores.csv")
    assert list(scores["validation"].unique()) == ["rows", "groups", "time"]
    released = ["model", "R² (%)", "from", "to", "RMSE", "MAE", "network's lead", "lead from"]
    assert list(scores)[:8] == released
    page = Path("results/report-t/index.html").read_text(encoding="utf-8")
    opening = page[: page.index("<h2>")]
    for phrase in ["Predicting y in t.csv", "For a new", "For a later period", "For more rows"]:
        assert phrase in opening
    assert "data:image/svg+xml" in page
    worst = pd.read_csv("results/report-t/figures/report_worst.csv").iloc[0]
    line = Path("t.csv").read_text().splitlines()[int(worst["line"]) - 1]
    assert float(line.rpartition(",")[2]) == worst["true"]
    assert report_folder(Path("results"), Path("t.csv"), "y").name == "report-t"
