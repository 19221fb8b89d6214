import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_fakes import scripted

from memlab.eval.report import Report
from memlab.eval.statistics import SIGN_FLIPS, holm


def headline(report):
    return report.verdict.splitlines()[0]


def test_a_clear_winner_is_named_with_its_lead_and_the_oracle_is_no_contender():
    report = scripted({"oracle": "r" * 20, "buffer": "r" * 4 + "w" * 16, "tiered": "r" * 16 + "w" * 4})
    assert headline(report) == "tiered is the most accurate: 80% right, against 20% for buffer."
    assert (
        "tiered leads buffer by 60.0 points" in report.verdict
        and "is unlikely to be chance" in report.verdict
    )
    assert "oracle is a ceiling, not a contender" in report.verdict
    assert " ".join(report.verdict.splitlines()[1].split()) in " ".join(repr(report).split())


def test_a_small_lead_is_no_win_and_a_baseline_can_win():
    assert headline(scripted({"tiered": "rrrw", "bm25": "rrww"})).startswith("No clear winner: tiered leads")
    assert headline(scripted({"tiered": "w" * 9, "bm25": "r" * 9})).startswith("bm25 is the most accurate")
    assert headline(scripted({"tiered": "rw", "bm25": "wr"})).startswith(
        "No winner: tiered and bm25 are level"
    )
    assert "no rival" in headline(scripted({"tiered": "rw", "oracle": "rr"}))


def test_with_nothing_to_rank_the_verdict_says_why():
    assert headline(scripted({"tiered": "ff"})) == "There is no verdict: no question was scored."
    unlabelled = scripted({"tiered": "11"}, reader=None, evidence_recall={"tiered": None})
    assert headline(unlabelled) == "There is no verdict: no question has labelled evidence."


def test_a_lead_must_hold_after_allowing_for_every_pair():
    two = {"tiered": "r" * 6, "bm25": "w" * 6}
    assert "is the most accurate" in headline(scripted(two))
    three = scripted(two | {"vector": "w" * 6, "oracle": "r" * 6})
    assert headline(three).startswith("No clear winner") and f"p = {3 * 2 / 2**6:.3f}" in three.verdict
    assert len(three.pairwise.query("metric == 'accuracy'")) == math.comb(4, 2)


def test_one_systems_tests_are_corrected_over_their_table():
    tests = scripted({"bm25": "w" * 6, "tiered": "r" * 6, "vector": "rrrwww"}).tests()
    row = tests.set_index(["system", "versus", "metric"]).loc[("tiered", "bm25", "accuracy")]
    assert (row["difference"], row["higher"], row["p"], row["unit"]) == (1, 6, 2 / 2**6, "question")
    assert tests["p_holm"].tolist() == holm(tests["p"]).tolist()


def test_a_p_value_at_the_sampling_floor_is_shown_as_a_bound():
    report = scripted({"tiered": "r" * 60} | {f"other {n}": "w" * 60 for n in range(6)})
    test = report.pairwise.iloc[0]
    assert test["at_floor"] and test["p_holm"] == pytest.approx(math.comb(7, 2) / (SIGN_FLIPS + 1))
    assert "p < 0.002" in report.verdict


def test_too_few_conversations_for_so_many_pairs_are_pointed_out():
    scripts = {"tiered": "r" * 20} | {f"other {n}": "w" * 20 for n in range(7)}
    assert "10 conversations are too few" in scripted(scripts, conversations=10).verdict
    assert "too few" not in scripted(scripts, conversations=20).verdict


def test_silence_lowers_the_hallucination_rate_but_not_the_rate_at_half_coverage():
    summary = scripted({"talks": "rrrwwwww", "quiet": "rrrwaaaa", "sure": "rrrWWWww"}).summary
    assert summary["hallucination_rate"].tolist() == [5 / 8, 1 / 8, 5 / 8]
    assert summary["hallucination_at_half"].tolist() == pytest.approx([1 / 4, 1 / 4, 3 / 4])
    assert summary["hallucination_at_half_n"].tolist() == [4, 4, 4]
    assert (summary["hallucination_at_half_low"] < summary["hallucination_at_half"]).all()


def test_a_system_that_answers_under_half_gets_only_a_bound():
    report = scripted({"tiered": "rrrrrwww", "buffer": "rwwaaaaa"})
    buffer = report.summary.iloc[1]
    assert math.isnan(buffer["hallucination_at_half"]) and buffer["hallucination_at_half_least"] == 2 / 4
    assert "buffer (38%) answered under half" in report.verdict and "≥50%" in repr(report)
    ends = report.coverage().groupby("system").last()[["coverage", "hallucination_at_coverage"]]
    assert ends.to_numpy().ravel().tolist() == pytest.approx([3 / 8, 2 / 3, 1, 3 / 8])


def test_without_a_confidence_unequal_coverage_is_pointed_out():
    report = scripted({"tiered": "rraa", "bm25": "rwww"}, confidence={"tiered": None, "bm25": None})
    assert (
        "not like for like: they answer 50% and 100%" in report.verdict and "no confidence" in report.verdict
    )


def test_each_n_is_that_of_its_figure():
    report = scripted({"tiered": "rrwc1f"})
    counts = report.summary[["n", "accuracy_n", "evidence_recall_n", "failed"]]
    assert counts.to_numpy().tolist() == [[5, 3, 5, 1]]
    assert "n=3" in repr(report) and "n=5" in repr(report)


def test_the_caveats_that_change_a_verdict_are_part_of_it():
    report = scripted({"tiered": "rrrff1", "full-context": "rwwcc1"}, fitted_share={"full-context": 0.29})
    report.systems["tiered"]["knobs"]["budget"] = 200
    for caveat in (
        "full-context saw only 29% of the history",
        "tiered failed on 2 of 6 questions (the server is busy)",
        "cut at the length limit (2 for full-context) are left out",
        "Only the evidence is scored for 1 question",
        "but 200 for tiered",
        "rests on only 3 questions",
    ):
        assert caveat in report.verdict


def test_a_filter_on_one_system_is_called_unfair_with_the_figures_without_it():
    report = scripted({"tiered": "rrww", "bm25": "rwww"}, grounding={"tiered": 0.1, "bm25": 0.1})
    verdict = report.rescore(check=0.5, systems=["tiered"]).verdict
    assert "filtered only tiered, so this is not like for like" in verdict
    assert "Without it, accuracy and hallucination are 50% and 50% for tiered" in verdict
    assert "only" not in report.rescore(check=0.5).verdict.partition("The verdict rests")[0]


def test_with_no_reader_the_whole_history_is_a_ceiling_too():
    scripts = {"full-context": "1" * 8, "tiered": "1" * 7 + "0", "buffer": "0" * 8}
    report = scripted(scripts, reader=None, fitted_share={"full-context": 1})
    assert headline(report).startswith("tiered shows the most evidence: 88%")
    assert report.ceilings == ["full-context"]


def test_joined_runs_are_all_tested_and_each_data_set_has_its_own_verdict():
    joined = Report.join(
        {
            "desk": scripted({"tiered": "rrrw", "bm25": "rwww"}),
            "other": scripted({"tiered": "wwwwwf", "bm25": "rrrrrr"}, data="second"),
            "laptop": scripted({"vector": "rrww"}, reader="another-reader"),
        }
    )
    first, second = (part.verdict for part in joined.parts)
    assert "vector (laptop)" in first and "different readers" in first and "(other)" not in first
    assert "tiered (other) failed on 1 of 6" in second and "different readers" not in second
    assert repr(joined).count("\nScores: set") == 2 and joined.summary["dataset"].nunique() == 2
    assert len(joined.pairwise.query("metric == 'accuracy'")) == 3 + 1
    assert set(joined.tests()["versus"]) == {"bm25 (desk)", "bm25 (other)", "vector (laptop)"}


def test_runs_that_were_scored_differently_say_so_until_they_are_rescored():
    old, new = scripted({"tiered": "rw"}), scripted({"tiered": "rw"}).rescore()
    joined = Report.join({"old": old, "new": new})
    assert "scored differently (rules v1, rules v" in joined.verdict
    assert "differently" not in joined.rescore().verdict


@settings(derandomize=True, max_examples=10, deadline=None)
@given(
    st.dictionaries(
        st.sampled_from(["tiered", "oracle", "bm25"]), st.text("rwWacf10", min_size=1, max_size=4), min_size=1
    )
)
def test_any_outcomes_give_a_verdict_with_no_missing_number(scripts):
    text = repr(scripted(scripts))
    assert "Verdict" in text and "nan" not in text
