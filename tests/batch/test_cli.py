import subprocess
import sys
from pathlib import Path

import pytest

from rbflab.batch.notebook import bundled_notebooks
from rbflab.common import bundled
from tests.batch.helpers import refusal, snapshot, succeed

IRIS = bundled("data") / "iris.csv"


def test_help_imports_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "rbflab", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "reproduce" in result.stdout
    assert imported & {"click", "numpy", "pandas", "pyarrow", "papermill"} == {"click"}


def test_init_copies_the_notebooks_and_never_overwrites_an_edit():
    succeed("init", "mine")
    originals = {path.name: path.read_bytes() for path in bundled_notebooks().values()}
    assert snapshot("mine") == originals
    assert "Copied 0" in succeed("init", "mine").stdout
    Path("mine/00_primer.ipynb").write_text("edited")
    assert "00_primer.ipynb differs" in refusal("init", "mine")
    assert Path("mine/00_primer.ipynb").read_text() == "edited"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "gone.csv", "--target", "y", "--model", "m"], "gone.csv"),
        (["predict", "gone.model", IRIS], "gone.model"),
        (["report", IRIS, "--target", "clas"], "Did you mean 'class'?"),
        (["sweep", "gone.yaml"], "gone.yaml"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(words, message):
    assert message in refusal(*words)
    assert not any(Path().iterdir())
