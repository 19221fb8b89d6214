from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest
import tomli_w
from harness_fakes import WordReader, conversation, dataset

from memlab.cli import main
from memlab.config import read_toml
from memlab.errors import InputError
from memlab.eval.reproduce import DESIGNS, reproduce
from memlab.eval.reproduce.fact_updates import later_shown
from memlab.eval.reproduce.verdicts import DIRECTION, FAILS, HOLDS, UNTESTED, verdict
from memlab.paths import shipped

SMALL = {"rows": 200, "padding": 20, "chats": 4, "memories": 20, "queries": 2}


def shrunk(design, folder, *only):
    """A shipped claim file at a size for tests, with all of its experiments or `only` some."""
    values = read_toml(shipped("eval") / "experiments" / "claims" / f"{design}.toml")
    for experiment in values["experiment"].values():
        experiment |= {name: size for name, size in SMALL.items() if name in experiment}
        if "pause_s" in experiment:
            experiment["pause_s"] = dict.fromkeys(experiment["pause_s"], 0)
    values["claim"] = [
        claim for claim in values["claim"] if claim["experiment"] in (only or values["experiment"])
    ]
    (path := folder / f"{design}.toml").write_text(tomli_w.dumps(values), encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("rule", "claimed", "ours", "expected"),
    [
        ("levels", [71, 89], [75, 84], HOLDS),
        ("levels", [71, 89], [40, 60], DIRECTION),
        ("levels", [92.7, 93.1], [93, 93], FAILS),
        ("levels", [86, 89, 87], [86, 88, 89], FAILS),
        ("ratios", [100, 300], [2, 5], HOLDS),  # +150% is three quarters of +200%.
        ("ratios", [100, 300], [2, 4.9], DIRECTION),
        ("ratios", [100, 300], [2, 2.09], FAILS),
        ("ratios", [1, 0.3], [50, 0], HOLDS),
        ("ratios", [1, 0.3], [0, 0], FAILS),
        ("ratios", [320, 580, 410], [50, 400, 450], FAILS),
        ("best", [], [5, 4, 3], HOLDS),
        ("best", [], [5, 4, 5], FAILS),
        ("at most", [83], [83], HOLDS),
        ("at most", [83], [84], FAILS),
        ("at least", [11], [10.9], FAILS),
    ],
)
def test_verdicts(rule, claimed, ours, expected):
    assert verdict(rule, claimed, ours) == expected


def test_every_shipped_claim_gets_a_verdict(tmp_path):
    files = [shrunk(design, tmp_path) for design in DESIGNS]
    table = reproduce(files, dataset(), WordReader(), sample=3, costly=True).set_index("claim")
    assert list(table["design"].unique()) == list(DESIGNS)
    # So few passages train neither IVF nor PQ, and a flat index must not pass for them.
    untested = table[table["verdict"] == UNTESTED]
    assert len(untested) == 4 and untested["conditions"].str.contains("'ivf 32'|'hnsw-pq 128'").all()
    assert table["ours"].drop(untested.index).str.contains(r"\d").all()
    assert table["basis"]["A 12,000-token prompt is slower on an RTX 4070"] == "projected"
    assert table["basis"]["WAL speeds up writes"] == "measured"
    assert table["ours"]["The end of the system prompt is the best position"].count("100%") == 3


def test_claims_on_answers_say_why_they_were_not_tested(tmp_path):
    table = reproduce(shrunk("funnel", tmp_path, "summary", "context-length"), dataset())
    assert set(table["verdict"]) == {UNTESTED} and set(table["ours"]) == {""}
    assert [("no reader" in why, "--costly" in why) for why in table["conditions"]] == [
        *[(True, False)] * 3,
        *[(False, True)] * 2,
    ]


def test_a_failing_reader_is_not_taken_for_a_failing_claim(tmp_path):
    reader = WordReader(fails_on="Question")
    (row,) = reproduce(shrunk("distill", tmp_path, "position"), dataset(), reader, cache=False).itertuples()
    assert row.verdict == UNTESTED and "the server is busy" in row.conditions


def test_questions_are_asked_72_hours_after_their_evidence_however_long_the_chat_ran(tmp_path):
    short = conversation("a")
    later = replace(short.turns[-1], id="later", session="later", at=short.turns[0].at + timedelta(days=200))
    data = dataset(replace(short, turns=(*short.turns, later)))
    table = reproduce(shrunk("funnel", tmp_path, "window"), data).set_index("claim")
    row = table.loc["Retrieval accuracy after 72 hours, against a window"]
    assert (row["ours"], row["verdict"]) == ("window of 5: 0%; three tiers: 100%", DIRECTION)
    assert row["p"] == 2 / 2**3


def test_the_command_writes_one_table_as_csv_and_markdown(tmp_path, capsys):
    claims, data = shrunk("typed", tmp_path), dataset().save(tmp_path / "tiny.jsonl")
    claims.write_text(claims.read_text().replace("Latency by top-k", "=1|<b>"))
    out = tmp_path / "out"
    assert (
        main(["reproduce", str(claims), "--dataset", str(data), "--reader", "none", "--out", str(out)]) == 0
    )
    table, page = pd.read_csv(out / "claims.csv"), (out / "claims.md").read_text()
    assert table["claimed"][0] == "top 3: 78%; top 5: 86%; top 10: 88%"
    assert table["ours"][0] in page and table["ours"][0] in capsys.readouterr().out
    assert table["claim"][1] == "'=1|<b>" and r"=1\|\<b\>" in page
    assert "within 5 points" in page


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('method = "top-k"', 'method = "guess"', "unknown method 'guess'"),
        ("memories =", "memoires =", "memories"),
        ('rule = "ratios"', 'rule = "roughly"', "unknown rule 'roughly'"),
        ('experiment = "store"', 'experiment = "shop"', "has no experiment 'shop'"),
        ('"search_ms"', '"speed"', "unknown metric 'speed'"),
        ('"top 3" = 12', '"top 3" = "fast"', "claimed.*top 3.* should be a valid number"),
    ],
)
def test_a_mistake_in_a_claim_file_is_named(tmp_path, old, new, message):
    path = shrunk("typed", tmp_path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        reproduce(path, dataset())


def test_an_unknown_design_or_a_bad_sample_is_refused():
    with pytest.raises(InputError, match="anchor, distill, funnel, hybrid, typed"):
        reproduce("funel")
    with pytest.raises(InputError, match="at least 1"):
        reproduce("hybrid", sample=0)


def test_claims_are_written_as_they_are_tested_and_never_over_a_users_file(tmp_path):
    class Interrupted(WordReader):
        def complete(self, *arguments):
            raise KeyboardInterrupt

    claims, out = shrunk("distill", tmp_path, "off-topic", "position"), tmp_path / "out"
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            reproduce(claims, dataset(), Interrupted(), cache=False, out=out)
    assert len(pd.read_csv(out / "claims.csv")) == 1 and "1 of its 2" in (out / "claims.md").read_text()
    (out / "claims.md").write_text("Mine")
    with pytest.raises(InputError, match="did not write"):
        reproduce(claims, dataset(), out=out)


def test_a_table_is_one_experiment_on_several_sets(tmp_path, capsys):
    dataset().save(tmp_path / "tiny.jsonl")
    table = {
        "columns": ["evidence_recall"],
        "experiment": {"dataset": "tiny.jsonl", "systems": ["buffer", "bm25"]},
        "runs": {"short": {}, "long": {"buffer_rounds": 9}},
    }
    (tmp_path / "mine.toml").write_text(tomli_w.dumps(table))
    assert main(["reproduce", "--tables", str(tmp_path / "mine.toml"), f"--out={tmp_path}/out"]) == 0
    rows = pd.read_csv(tmp_path / "out/mine.csv").to_numpy().tolist()
    assert rows == [["short", "buffer", 0], ["short", "bm25", 1], ["long", "buffer", 1], ["long", "bm25", 1]]
    assert "bm25" in capsys.readouterr().out and (tmp_path / "out/mine/long/report.html").exists()


def test_every_test_pair_of_fact_updates_is_hidden_and_asked_for():
    table = later_shown("zh", dataset()).set_index("split")
    assert table["pairs"].to_dict() == table["earlier_shown"].to_dict() == {"test": 6, "test-direct": 10}
    assert (table["later_shown_too"] == table["both_shown"] / table["pairs"]).all()
