import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness_fakes import WordReader, conversation, dataset
from report_fakes import scripted

import memlab
from memlab.cli import main
from memlab.errors import InputError
from memlab.eval.check import check, write_baseline

BASELINE = Path("eval/baseline.json")
RELEASED = Path(__file__).parent / "fixtures" / "released-0.1.0"
CHECK = ["check", "--dataset", "chats.jsonl"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset().save("chats.jsonl")
    assert main([*CHECK, "--update"]) == 0


def test_unchanged_code_passes_and_rewrites_the_same_baseline(project):
    before = BASELINE.read_text()
    assert main(CHECK) == 0
    assert ElementTree.parse("runs/check/junit.xml").getroot().get("failures") == "0"
    assert main([*CHECK, "--update"]) == 0
    assert BASELINE.read_text() == before and "greyhound" not in before


def test_a_regression_fails_and_names_its_questions(project, capsys):
    assert main([*CHECK, "--set", "budget=1"]) == 1
    failed = ElementTree.parse("runs/check/junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["evidence_recall"]
    for text in (capsys.readouterr().out, Path("runs/check/summary.md").read_text(), failed[0][0].text):
        assert "a/a-q0" in text and "a-none" not in text


def test_an_improvement_passes(project):
    baseline = json.loads(BASELINE.read_text())
    baseline["questions"]["a/a-q0"][baseline["metrics"].index("evidence_recall")] = 0
    BASELINE.write_text(json.dumps(baseline))
    assert main(CHECK) == 0


def test_contexts_that_grow_fail(project, capsys):
    assert main([*CHECK, "--set", "budget=30", "--update"]) == 0
    assert main([*CHECK, "--set", "budget=240"]) == 1
    assert "FAILED: context_tokens" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["runs/check/summary.md", "runs/check/junit.xml", BASELINE])
def test_a_file_that_memlab_did_not_write_stays(project, name):
    assert main(CHECK) == main(CHECK) == 0
    Path(name).write_text("Mine")
    assert main([*CHECK, "--update"] if name == BASELINE else CHECK) == 2
    assert Path(name).read_text() == "Mine"


def test_a_tolerance_written_as_text_is_named(project, capsys):
    BASELINE.write_text(BASELINE.read_text().replace('"mrr": 0.015', '"mrr": "0.015"'))
    assert main(CHECK) == 2
    assert '"tolerances.mrr" should be a valid number' in capsys.readouterr().err


def test_the_baseline_and_labels_of_the_first_release_still_gate(tmp_path):
    command = ["check", f"--dataset={RELEASED}/labels.jsonl", f"--baseline={RELEASED}/baseline.json"]
    assert main([*command, f"--out={tmp_path}"]) == 0
    assert main([*command, f"--out={tmp_path}", "--set=budget=1"]) == 1


def test_edited_tolerances_apply_and_survive_an_update(project):
    BASELINE.write_text(
        "\ufeff" + json.dumps(json.loads(BASELINE.read_text()) | {"tolerances": {"evidence_recall": 1}})
    )
    assert main([*CHECK, "--set", "budget=1"]) == 0
    assert main([*CHECK, "--update"]) == 0
    assert json.loads(BASELINE.read_text())["tolerances"] == {"evidence_recall": 1}


def test_a_baseline_from_other_data_is_refused(project, capsys):
    dataset(conversation("a", 13), conversation("b")).save("chats.jsonl")
    assert main(CHECK) == 2
    assert "different data" in capsys.readouterr().err


@pytest.mark.parametrize("text", [None, "", "[]", "{}", '{"tolerances": {"mrr": "loose"}}'])
def test_a_missing_or_damaged_baseline_is_named(tmp_path, capsys, text):
    if text is not None:
        (tmp_path / "base.json").write_text(text)
    assert main(["check", "--baseline", str(tmp_path / "base.json")]) == 2
    assert "base.json" in capsys.readouterr().err


def test_with_a_reader_more_hallucination_is_a_regression_and_slowness_is_not(tmp_path):
    unchecked = memlab.compare(dataset(), ["tiered"], WordReader())
    checked = unchecked.rescore(check=True)
    write_baseline(checked, path := tmp_path / "base.json")
    metrics = check(unchecked, path).metrics
    assert metrics["metric"][metrics["regressed"]].tolist() == ["hallucination_rate"]
    assert check(replace(checked, rows=checked.rows.assign(recall_ms=1e6, answer_ms=1e6)), path).passed
    with pytest.raises(InputError, match="reader word-reader"):
        check(memlab.compare(dataset(), ["tiered"]), path)


def test_both_means_are_over_the_questions_that_both_runs_scored(tmp_path):
    write_baseline(scripted({"tiered": "rrwc"}), path := tmp_path / "base.json")
    accuracy = check(scripted({"tiered": "rrww"}), path).metrics.set_index("metric").loc["accuracy"]
    assert accuracy[["baseline", "current", "difference"]].tolist() == [2 / 3, 2 / 3, 0]


def test_the_gate_catches_three_faults_on_the_bundled_set(tmp_path):
    faults = {
        "no ranking": {"weights": dict.fromkeys(memlab.Config().weights, 0)},
        "small budget": {"budget": memlab.Config().budget // 10},
        "large budget": {"budget": memlab.Config().budget * 8},
    }
    data = memlab.load_dataset("bundled").where(lambda chat, _: chat.id == "en-1").sample(12)
    report = memlab.compare(data, {"tiered": "tiered", **faults})
    write_baseline(report, path := tmp_path / "base.json")
    passed = {system: check(report, path, system).passed for system in report.manifest["systems"]}
    assert passed == {"tiered": True} | dict.fromkeys(faults, False)


def test_an_empty_folder_is_checked_against_the_shipped_baseline(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    dataset().save("chats.jsonl")
    assert main(CHECK) == 2
    assert "no baseline yet" in capsys.readouterr().err
    assert main(["check", "--set", "budget=50"]) == 1
    assert "ships with memlab" in capsys.readouterr().out and not BASELINE.exists()


def test_replies_that_are_now_cut_fail_the_gate(tmp_path):
    class Rambler(WordReader):
        def complete(self, *arguments, **options):
            reply = super().complete(*arguments, **options)
            return replace(reply, truncated=reply.text == "Lisbon")

    whole, cut = (
        memlab.compare(dataset(), ["tiered"], reader, cache=False) for reader in (WordReader(), Rambler())
    )
    write_baseline(whole, tmp_path / "baseline.json")
    assert check(whole, tmp_path / "baseline.json").passed
    assert not check(cut, tmp_path / "baseline.json").passed
