import pytest

from memlab.retrieval.grounding import grounding

CONTEXT = (
    "[3 May 2024] Ida: I bought a red canoe yesterday. (yesterday = 2 May 2024)\n"
    "[9 May 2024] Raj: My bicycle is green."
)


@pytest.mark.parametrize(
    ("answer", "question", "expected"),
    [
        ("A red canoe.", "What did Ida buy?", 1),
        ("Ida bought a red kayak.", "What did Ida buy?", 1 / 2),
        ("A green bicycle.", "What did Ida buy?", 1 / 3),  # Its line holds neither term of the question.
        ("Ida bought it.", "What did Ida buy?", 0),
        ("2 May 2024", "When did Ida buy the canoe?", 1),
        ("Yesterday.", "When did Ida buy the canoe?", 0),
        ("Yes.", "Did Ida buy a canoe?", 1),
    ],
)
def test_an_answer_is_grounded_by_what_it_adds_to_the_question(answer, question, expected):
    assert grounding(answer, question, CONTEXT) == expected


def test_no_context_grounds_nothing():
    assert grounding("A canoe.", "What did Ida buy?", "") == 0


@pytest.mark.parametrize(
    ("said", "question", "right", "invented"),
    [
        ("My dentist is Dr Okafor.", "Who is my dentist?", "Dr Okafor", "Professor Lindqvist"),
        ("我的猫叫年糕。", "我的猫叫什么？", "年糕", "豆包"),
    ],
)
def test_a_context_accepts_what_it_holds(memory, said, question, right, invented):
    memory.add(said)
    context = memory.recall(question)
    assert context.accepts(right) and not context.accepts(invented)
    assert memory.configure(answer_threshold=0).recall(question).accepts(invented)
