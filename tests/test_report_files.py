import gzip
import json
import lzma
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from report_fakes import scripted

from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.report import Report, check_folder, rendering

RELEASED = Path(__file__).parent / "fixtures/released-0.1.0/run"


@pytest.fixture
def report():
    return scripted({"tiered": "rrw", "buffer": "wwa"}, evidence_text={"tiered": "I moved house"})


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing is most of a save's time."""
    monkeypatch.setattr(rendering, "_draw", lambda chart: chart.name.encode())


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_saved_run_loads_as_it_was(report, tmp_path):
    rows = report.rows.assign(context=pd.Series(["中文 \ud83d", "", None] * 2, dtype=object))
    replace(report, rows=rows).save_rows(tmp_path)
    loaded = Report.load(tmp_path)
    assert json.dumps(loaded.manifest) == json.dumps(report.manifest)
    assert loaded.rows["context"].dropna().tolist() == ["中文 \ud83d", ""] * 2
    pd.testing.assert_frame_equal(loaded.summary, report.summary)


def test_a_run_of_the_first_release_opens_whole_and_renders(tmp_path, capsys):
    run = shutil.copytree(RELEASED, tmp_path / "run", copy_function=shutil.copyfile)
    run.chmod(0o700)
    report, stored = Report.load(run), pd.read_csv(run / "summary.csv").dropna(axis="columns", how="all")
    pd.testing.assert_frame_equal(report.summary[stored.columns], stored, check_dtype=False, rtol=1e-4)
    assert len(report.questions) == 12 and report.questions["question"][0] == "Where do I live?"
    assert main(["report", str(run), f"--out={run}"]) == 0
    assert "buffer and tiered are level" in capsys.readouterr().out
    assert "buffer and tiered are level" in (run / "report.html").read_text(encoding="utf-8")
    pd.testing.assert_frame_equal(Report.load(run).summary, report.summary)


def test_no_file_that_a_save_writes_is_replaced_if_it_is_the_users(report, tmp_path, undrawn):
    joined = Report.join({"a": report, "b": scripted({"tiered": "r"}, data="second")})
    for number, one in enumerate([report, joined]):
        saved = one.save(tmp_path / f"run{number}")
        for place, path in enumerate(contents(saved)):
            folder = tmp_path / f"mine{number}-{place}"
            (mine := folder / path.relative_to(saved)).parent.mkdir(parents=True)
            mine.write_text('{"mine": 1}')
            with pytest.raises(InputError, match="did not write"):
                check_folder(folder)
            with pytest.raises(InputError, match="did not write"):
                one.save(folder)
            assert contents(folder) == {mine: b'{"mine": 1}'}


def test_a_new_run_replaces_an_earlier_one_but_not_the_users_edits_or_other_files(report, tmp_path, undrawn):
    report.save(tmp_path)
    (tmp_path / "figures/mine.png").write_text("mine")
    scripted({"bm25": "10"}, reader=None).save(tmp_path)
    assert list(Report.load(tmp_path).systems) == ["bm25"]
    assert {path.name for path in tmp_path.glob("figures/*")} == {"comparison.png", "mine.png"}
    with (tmp_path / "report.md").open("a") as file:
        file.write("My notes.")
    with pytest.raises(InputError, match=r"report\.md, or it was changed"):
        report.save(tmp_path)


def test_report_never_drops_text_or_replaces_another_run(report, tmp_path, undrawn, capsys):
    for name, script in {"a": "r", "b": "w", "c": "a"}.items():
        scripted({name: script}).save_rows(tmp_path / name)
    a, b, c, both = (str(tmp_path / name) for name in ("a", "b", "c", "both"))
    before = contents(tmp_path)
    for arguments, cause in [
        ([a, "--no-text", "--out", a], "with its text"),
        ([a, b, "--out", c], "another run"),
        ([a, b, "--out", a], "another run"),
        ([a, "--out", c], "another run"),
    ]:
        assert main(["report", *arguments]) == 2 and cause in capsys.readouterr().err
    assert contents(tmp_path) == before
    for arguments in ([a, "--rescore", "--out", a], [a, b, "--out", both], [b, a, "--out", both]):
        assert main(["report", *arguments]) == 0
    assert list(Report.load(both).systems) == ["b (b)", "a (a)"]


def test_the_rows_outlive_a_figure_that_fails(report, tmp_path, monkeypatch):
    monkeypatch.setattr(rendering, "_draw", lambda chart: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        report.save(tmp_path)
    assert Report.load(tmp_path).rows["reply"].tolist() == report.rows["reply"].tolist()


def test_a_full_disk_leaves_the_earlier_run(report, tmp_path, monkeypatch):
    scripted({"bm25": "r"}).save_rows(tmp_path)
    before, write = contents(tmp_path), Path.write_bytes

    def write_until_full(path, content):
        if path.name == "hardware.json":
            raise OSError("No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", write_until_full)
    with pytest.raises(OSError):
        report.save_rows(tmp_path)
    assert contents(tmp_path) == before


def test_without_text_no_file_holds_a_word_of_the_data(report, tmp_path, undrawn):
    def text_of(folder):
        unpack = {".gz": gzip.decompress, ".xz": lzma.decompress}
        return b"".join(unpack.get(path.suffix, bytes)(raw) for path, raw in contents(folder).items())

    words = [b"Where is number", b"Lisbon", b"Zanzibar", b"what tiered recalled", b"I moved house"]
    assert all(word in text_of(report.save(tmp_path / "with")) for word in words)
    published = text_of(report.save(tmp_path / "without", text=False))
    assert b"q2" in published and not any(word in published for word in words)
    loaded = Report.load(tmp_path / "without")
    pd.testing.assert_frame_equal(loaded.summary, report.summary)
    with pytest.raises(InputError, match="without text"):
        loaded.rescore()
    with pytest.raises(InputError, match="with its text"):
        loaded.save(tmp_path / "with")


def test_a_folder_that_is_no_run_is_refused_with_the_cause(report, tmp_path):
    with pytest.raises(InputError, match=r"not a finished run: manifest\.json"):
        Report.load(tmp_path)
    report.save_rows(tmp_path)
    (tmp_path / "contexts.json.xz").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"contexts\.json\.xz"):
        Report.load(tmp_path)
    (tmp_path / "manifest.json").write_text(json.dumps(["a web app's"]))
    with pytest.raises(InputError, match="did not write it"):
        Report.load(tmp_path)
    with pytest.raises(InputError, match="cannot save a run"):
        check_folder(tmp_path / "manifest.json")
