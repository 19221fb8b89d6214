"""The shipped notebooks, run on small samples, and `memlab lab`."""

import shutil

import nbformat
import pytest
from jupyterlab.labapp import LabApp
from nbformat.v4 import new_code_cell, new_notebook

from memlab.cli import main
from memlab.errors import InputError
from memlab.notebook.execution import execute
from memlab.paths import shipped

NOTEBOOKS = sorted(shipped("notebooks").glob("*.ipynb"))


def outputs(path):
    return [output for cell in nbformat.read(path, 4).cells for output in cell.get("outputs", [])]


def write(path, *sources):
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources))), path)
    return path


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_results(source, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLAB_QUICK", "1")
    copy = shutil.copy(source, tmp_path / source.name)
    execute(copy)
    for cell in nbformat.read(copy, 4).cells:
        if cell.cell_type == "code":
            figures = sum("image/png" in one.get("data", {}) for one in cell.outputs)
            assert figures == sum(line.startswith("plot_") for line in cell.source.splitlines())
    assert any("text/html" in one.get("data", {}) for one in outputs(copy))
    saved = copy.read_text(encoding="utf-8")
    for residue in (str(source.parent.parent) + "/", str(tmp_path), "vnd.jupyter.widget", "iopub"):
        assert residue not in saved


def test_warnings_and_progress_bars_are_not_saved(tmp_path):
    code = "import warnings, tqdm.auto\nwarnings.warn('old')\nprint(sum(tqdm.auto.trange(4)))"
    execute(path := write(tmp_path / "a.ipynb", code))
    assert [one.get("text") for one in outputs(path)] == ["6\n"]


def test_a_failing_or_damaged_notebook_is_named_and_left_alone(tmp_path):
    before = (path := write(tmp_path / "a.ipynb", "1 / 0")).read_bytes()
    with pytest.raises(InputError, match=r"(?s)a\.ipynb.*ZeroDivisionError"):
        execute(path)
    assert path.read_bytes() == before
    path.write_text("{")
    with pytest.raises(InputError, match="not a notebook"):
        execute(path)


def test_lab_copies_what_is_missing_and_keeps_edits(tmp_path, monkeypatch):
    launches = []
    monkeypatch.setattr(LabApp, "launch_instance", launches.append)
    (tmp_path / NOTEBOOKS[0].name).write_text("mine")
    assert main(["lab", str(tmp_path)]) == 0
    assert sorted(path.name for path in tmp_path.iterdir()) == [path.name for path in NOTEBOOKS]
    assert len(NOTEBOOKS) == 6
    assert (tmp_path / NOTEBOOKS[0].name).read_text() == "mine"
    assert str(tmp_path) in launches[0][0]
