import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from memlab.eval.statistics import errors_at_coverage, holm, interval, paired_test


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


def test_only_a_sampled_p_value_can_be_a_bound():
    assert paired_test([1] * 60, [0] * 60, ["c"] * 60).at_floor
    assert not paired_test([1] * 6, [0] * 6, ["c"] * 6).at_floor
    assert not paired_test([1] * 20 + [0] * 15, [0] * 20 + [1] * 15, ["c"] * 35).at_floor


@pytest.mark.parametrize(
    ("wrong", "confidence", "rate"),
    [
        ([0, 1, 1, 1], [0.9, 0.8, 0.2, 0.1], 1 / 2),
        ([math.nan, 0, 0, 1], [1, 0.9, 0.8, 0.1], 0),  # However sure, an abstention is no answer.
        ([0, 1, 0, 0], [0.9, 0.5, 0.5, 0.5], (1 / 3) / 2),  # Three tie for the one place left.
        ([1, 0, 0, 1], [math.nan, 0.1, 0.2, math.nan], 0),
        ([0, 1, 1], [0.9, 0.8, 0.1], 0.5 / 1.5),
        ([0, math.nan, math.nan], [0.9, 0.9, 0.9], math.nan),
        ([0, 1], [math.nan, math.nan], math.nan),
    ],
)
def test_the_rate_at_half_coverage(wrong, confidence, rate):
    assert errors_at_coverage(wrong, confidence, 0.5).mean() == pytest.approx(rate, nan_ok=True)


def test_no_error_among_a_few_kept_answers_is_not_certain():
    scores = errors_at_coverage([0] * 10 + [1] * 10, range(20, 0, -1), 0.5)
    found, ten_right = interval(scores, ["c"] * 20, most=10), interval([0] * 10, ["c"] * 10)
    assert found.mean == pytest.approx(0) and found.high == pytest.approx(ten_right.high, abs=0.05)


def test_intervals_and_tests_at_half_coverage_keep_their_error_rates():
    """An answer is wrong with a chance of one minus its confidence, so the surer half has a rate of 1/4."""
    random, conversations = np.random.default_rng(0), np.repeat(np.arange(12), 12)

    def system():
        confidence = (random.random(144) / 2 + random.random(12)[conversations]) % 1
        return errors_at_coverage(random.random(144) > confidence, confidence, 0.5)

    pairs = [(system(), system()) for _ in range(400)]
    found = [interval(first, conversations, most=72) for first, _ in pairs]
    assert 0.92 <= np.mean([one.low <= 0.25 <= one.high for one in found]) <= 0.99
    assert 0.02 <= np.mean([paired_test(*pair, conversations).p < 0.05 for pair in pairs]) <= 0.08
