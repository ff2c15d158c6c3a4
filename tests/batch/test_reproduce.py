import base64
import hashlib
import json
from pathlib import Path

import nbformat
import pytest
from filelock import FileLock

from tests.batch.helpers import notebook, refusal, rows, run, snapshot, succeed

WRITE = "from pathlib import Path\nfor name in names: Path(name).write_text(str(seed))"
TEXT = "<script>\"'\\n{x} é $(y)"
STUDY = """
import matplotlib.pyplot as plt, pandas as pd
from rbflab.study.output import Output
out = Output(output_dir)
out.note(text)
out.figure(plt.figure(), "picture", "Drawn")
out.table(pd.read_csv(data), "numbers", "Counted")
out.verdicts(pd.DataFrame([dict(claim="It works", rule="Try", result="1 of 1", verdict="holds")]))
"""


def writer(name, *cells):
    return notebook(f"{name}.ipynb", f"seed = 0\nnames = ['{name}.txt']", WRITE, *cells)


@pytest.mark.slow
def test_results_page_and_manifest():
    book = notebook("books/study.ipynb", "output_dir = '../x'\ntext = ''\ndata = ''", STUDY)
    Path("my data.csv").write_text("a\n1.2345\n")
    out = Path("out {seed} é")
    result = succeed("reproduce", book, "--out", out, "-ptext", TEXT, "-pdata", "my data.csv")
    assert result.stdout == f"Open {out / 'index.html'}\n"
    figures = ["numbers.csv", "numbers.tex", "picture.pdf", "picture.png", "verdicts.csv"]
    assert sorted(snapshot(out / "figures")) == figures
    assert rows(out / "figures/verdicts.csv")[1] == ["study", "It works", "Try", "1 of 1", "holds"]

    page = (out / "index.html").read_text(encoding="utf-8")
    picture = base64.b64encode((out / "figures/picture.png").read_bytes()).decode()
    parts = ["It works", "<p>&lt;script&gt;", picture, ">1.23<", "notebooks/study.html"]
    assert sorted(parts, key=page.index) == parts
    assert "<script" not in page
    assert "http:" not in page and "https:" not in page
    assert json.loads((out / "notebooks/study.json").read_bytes())[0]["text"] == TEXT

    manifest = json.loads((out / "manifest.json").read_bytes())
    entry = manifest["notebooks"]["study"]
    assert (manifest["format"], entry["parameters"]["data"]) == (1, "my data.csv")
    assert hashlib.sha256(b"a\n1.2345\n").hexdigest() in entry["data"].values()
    assert {"python", "numpy", "papermill"} <= entry["versions"].keys()
    assert manifest["files"].keys() == snapshot(out).keys() - {"manifest.json"}


@pytest.mark.slow
def test_a_rerun_replaces_only_that_notebooks_own_results():
    succeed("reproduce", writer("a"), writer("b"), "-p", "seed", "1")
    Path("results/figures/mine.txt").write_text("mine")
    Path("results/notebooks/a.ipynb").write_text("my edits")
    succeed("reproduce", "a.ipynb", "-p", "names", "new.txt")
    assert snapshot("results/figures") == {"b.txt": b"1", "new.txt": b"0", "mine.txt": b"mine"}
    assert [p.read_text() for p in Path().glob("results/notebooks/a.edited-*")] == ["my edits"]
    page = Path("results/index.html").read_text(encoding="utf-8")
    assert "notebooks/a.html" in page and "notebooks/b.html" in page

    before = snapshot("results")
    for name, cause in ("mine.txt", "not rbflab's"), ("b.txt", "b and a both write"):
        assert cause in run("reproduce", "a.ipynb", "-p", "names", name).stderr
        assert snapshot("results") == before


@pytest.mark.slow
def test_a_failure_names_its_cell_changes_nothing_and_keeps_finished_work():
    succeed("reproduce", writer("good"))
    before = snapshot("results")
    faults = {
        "raises": ("1 / 0", "ZeroDivisionError: division by zero"),
        "exits": ("import sys; sys.exit(0)", "SystemExit: 0"),
        "dies": ("import os; os._exit(0)", "the kernel died"),
    }
    books = [writer(name, code, "print('never')") for name, (code, _) in faults.items()]
    result = run("reproduce", "good.ipynb", *books, "-p", "seed", "5")
    assert result.exit_code == 1
    for name, (code, cause) in faults.items():
        assert f"{name} failed: cell 4 (`{code}`): {cause}" in result.stderr
    assert snapshot("results") == before

    result = succeed("reproduce", "good.ipynb", "-p", "seed", "5")
    assert "1 of 1 already finished" in result.stderr
    assert snapshot("results/figures") == {"good.txt": b"5"}


@pytest.mark.slow
def test_notebooks_share_the_cores_and_the_last_one_gets_them_all():
    wait = """
import joblib, os, time
from rbflab.study import channel
assert (os.environ["OPENBLAS_NUM_THREADS"], joblib.cpu_count()) == ("1", 1)
for _ in range(2000):
    if channel.receive("cores") == "2": break
    time.sleep(0.05)
else: raise TimeoutError
"""
    succeed("reproduce", writer("long", wait), writer("short"), "--jobs", "2")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["42"], "Unknown notebook '42'"),
        (["gone.ipynb"], "no such file"),
        (["broken.ipynb"], "broken.ipynb is not a readable notebook"),
        (["n.ipynb", "sub/n.ipynb"], "Two notebooks are named n"),
        (["n.ipynb", "-p", "sed", "1"], "Unknown parameter 'sed' for n. Did you mean 'seed'?"),
        (["n.ipynb", "-p", "seed", "one"], "'seed' of n cannot be 'one'"),
        (["n.ipynb", "-p", "output_dir", "x"], "Use --out"),
        (["n.ipynb", "-p", "datasets", "iris,wien"], "'wien'. Did you mean 'wine'?"),
        (["n.ipynb", "-p", "datasets", "gone.csv:y"], "gone.csv"),
        (["n.ipynb", "--out", "n.ipynb"], "Cannot write to n.ipynb"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(words, message):
    for path in "n.ipynb", "sub/n.ipynb":
        notebook(path, "seed = 0\ndatasets = ['iris']", "load_datasets(datasets)")
    Path("broken.ipynb").write_text("[1, 2]")
    assert message in refusal("reproduce", *words)
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("index.html", "my site", "not rbflab's to replace"),
        ("notebooks/a.ipynb", "my notebook", "not rbflab's to replace"),
        ("manifest.json", '{"name": "my app"}', "not a manifest of rbflab's"),
        ("manifest.json", '{"format": 2}', "newer format"),
        ("manifest.json", '{"format": 1, "command": "sweep", "files": {}}', "rbflab sweep"),
        ("manifest.json", '{"format": 1, "command": "reproduce", "files": {"../x": ""}}', "not a"),
    ],
)
def test_a_folder_with_other_content_is_refused(name, content, message):
    Path("results/notebooks").mkdir(parents=True)
    Path("results", name).write_text(content)
    assert message in refusal("reproduce", writer("a"))
    assert snapshot("results") == {name: content.encode()}


def test_a_folder_takes_one_run_at_a_time():
    Path("results/.rbflab").mkdir(parents=True)
    with FileLock("results/.rbflab/lock"):
        assert "Another run is writing to results" in refusal("reproduce", writer("a"))


@pytest.mark.slow
def test_keys_keep_their_type_and_an_expected_error_is_no_failure():
    notebook("n.ipynb", "sizes = {1: 'a'}", "1 / 0", "open('keys.txt', 'w').write(repr(sizes))")
    node = nbformat.read("n.ipynb", 4)
    node.cells[2].metadata.tags = ["raises-exception"]
    nbformat.write(node, "n.ipynb")
    succeed("reproduce", "n.ipynb", "-p", "sizes", "{2: b}")
    assert Path("results/figures/keys.txt").read_text() == "{2: 'b'}"
    assert "Exception was encountered" not in Path("results/notebooks/n.html").read_text("utf-8")
