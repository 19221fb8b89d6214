"""The shipped notebooks, run on small samples, and `memlab lab`."""

import re

import nbformat
import pytest
from jupyterlab.labapp import LabApp
from matplotlib import pyplot
from nbformat.v4 import new_code_cell, new_notebook

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.plots import plot_fates
from memlab.notebook import trace_evidence
from memlab.notebook.execution import execute
from memlab.paths import shipped

NOTEBOOKS = sorted(shipped("notebooks").glob("*.ipynb"))


def outputs(path):
    return [output for cell in code_cells(path) for output in cell.outputs]


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def write(path, *sources):
    nbformat.write(new_notebook(cells=list(map(new_code_cell, sources))), path)
    return path


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_cell_runs_twice_and_the_last_gives_an_answer(source, tmp_path, monkeypatch):
    monkeypatch.setenv("MEMLAB_QUICK", "1")
    monkeypatch.chdir(tmp_path)
    shown = []
    monkeypatch.setattr("memlab.notebook.examples.display", lambda bundle, raw: shown.append(bundle))
    monkeypatch.setattr("memlab.notebook.setup", lambda: None)  # It would restyle other tests' tables.
    names = {"__name__": "notebook"}
    for cell in code_cells(source):
        for _ in range(2):
            exec(cell.source, names)
            pyplot.close("all")
    first, second = (bundle["text/plain"] for bundle in shown)
    assert first == second
    assert first.endswith(".")
    assert not re.search(r"\bnan\b", first)


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_shipped_notebook_shows_its_figures_and_nothing_of_the_machine_that_ran_it(source):
    cells = code_cells(source)
    for cell in cells:
        figures = sum("image/png" in one.get("data", {}) for one in cell.outputs)
        assert figures == sum(line.startswith("plot_") for line in cell.source.splitlines())
    assert cells[-1].outputs[-1].data["text/plain"].endswith(".")
    saved = re.sub(r'"image/png": "[^"]*"', "", source.read_text(encoding="utf-8"))
    assert not re.search(r"/(home|root|tmp|Users)/|vnd\.jupyter\.widget|iopub", saved)


def test_each_needed_turn_has_a_fate_that_agrees_with_the_comparison():
    dataset = memlab.load_dataset("bundled", "dev").where(lambda chat, _: chat.id == "en-1").sample(12)
    config = memlab.Config().replace(budget=200)
    traced = trace_evidence(dataset, config)
    shown = (traced["fate"] == "shown").groupby(traced["question_id"]).mean()
    assert shown.mean() == pytest.approx(
        memlab.compare(dataset, {"small": config}).summary["evidence_recall"][0]
    )
    assert "budget" in set(traced["fate"])
    assert sum(bar.get_height() for bar in plot_fates(traced).patches) == len(traced)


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
