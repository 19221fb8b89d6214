import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from memlab.eval.statistics import holm, interval, paired_test


def test_holm_multiplies_by_the_tests_left_and_never_steps_back():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.01 * 3, 0.03 * 2, 0.03 * 2, 0.005 * 4])
    assert holm([0.6, 0.7]).tolist() == [1, 1]
    assert holm([]).tolist() == []


def test_interval_by_question_is_close_to_wilsons():
    found = interval([1] * 60 + [0] * 140, ["c"] * 200)
    wilson = stats.binomtest(60, 200).proportion_ci(method="wilson")
    assert (found.mean, found.low, found.high) == pytest.approx((0.3, wilson.low, wilson.high), abs=0.002)


def test_a_perfect_score_is_not_certain():
    assert interval([1] * 8, ["c"] * 8).low < 0.7
    assert interval([1], ["c"]).low == 0


def test_missing_scores_are_left_out():
    assert interval([1, math.nan, 0], ["a", "b", "c"]).mean == 0.5
    assert math.isnan(interval([math.nan], ["a"]).mean)
    assert paired_test([1, math.nan, 1], [0, 0, math.nan], ["a", "b", "c"]).n == 1


def test_questions_that_agree_within_a_conversation_count_as_one():
    conversations = np.repeat(np.arange(10), 30)
    many = interval(conversations < 6, conversations)
    few = interval(np.arange(10) < 6, np.arange(10))
    assert (many.low, many.high) == pytest.approx((few.low, few.high))
    test = paired_test(conversations < 3, np.zeros(300), conversations)
    assert (test.unit, test.higher, test.p) == ("conversation", 90, 2 / 2**3)


def test_clustered_intervals_cover_the_true_mean():
    random = np.random.default_rng(0)
    conversations = np.repeat(np.arange(12), 20)
    found = [
        interval(random.random(240) < random.beta(2, 2, 12)[conversations], conversations) for _ in range(400)
    ]
    assert 0.92 <= np.mean([one.low <= 0.5 <= one.high for one in found]) <= 0.99


@pytest.mark.parametrize(("wins", "losses", "tolerance"), [(9, 2, 1e-12), (0, 1, 1e-12), (40, 25, 0.01)])
def test_by_question_the_test_is_mcnemars(wins, losses, tolerance):
    first, second = [1] * wins + [0] * losses + [1] * 20, [0] * wins + [1] * losses + [1] * 20
    test = paired_test(first, second, ["c"] * len(first))
    assert (test.unit, test.higher, test.lower) == ("question", wins, losses)
    assert test.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, abs=tolerance)


def test_equal_systems_do_not_differ():
    assert paired_test([1, 0, 1], [1, 0, 1], ["c"] * 3).p == 1


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.floats(0, 1), st.integers(0, 14)), min_size=1, max_size=60))
def test_an_interval_holds_its_mean_within_the_range(pairs):
    found = interval(*zip(*pairs, strict=True))
    assert 0 <= found.low <= found.mean <= found.high <= 1
