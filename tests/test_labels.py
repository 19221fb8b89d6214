import pandas as pd
import pytest

from memlab.errors import InputError
from memlab.eval.datasets import label
from memlab.io.transfer import import_chats

CHATS = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "text": ["I've moved to York, at last.", "York is lovely; 50 pubs!", "ok", "My dog is Rex, ok?"],
        "at": ["2024-05-01T09:00:00+02:00"] * 4,
    }
)


def ask(evidence, answer="York"):
    return pd.DataFrame({"Question": ["Where?"], "Answer": [answer], "Evidence": [evidence]})


@pytest.mark.parametrize(
    ("cell", "ids"),
    [
        (1.0, ("1",)),
        ("1, 2", ("1", "2")),
        ("1;4", ("1", "4")),
        ([2, "dog is"], ("2", "4")),
        ("['1', '2']", ("1", "2")),
        ("I’VE  moved to York, at", ("1",)),
        ("lovely; 50 pubs", ("2",)),
        ('"York, at last"; “is Rex” 2', ("1", "4", "2")),
        ("moved to | is Rex", ("1", "4")),
        ("ok", ("3",)),
        (None, ()),
    ],
)
def test_evidence_is_ids_or_phrases(cell, ids):
    assert label(CHATS, ask(cell)).questions[0].evidence == ids


@pytest.mark.parametrize(
    ("cell", "message"),
    [('"York"', r"row 0: the phrase .* is in 2 turns \(1, 2\)"), ("Leeds", "neither"), (50, "neither")],
)
def test_missing_or_ambiguous_evidence_is_refused(cell, message):
    with pytest.raises(InputError, match=message):
        label(CHATS, ask(cell))


@pytest.mark.parametrize(
    ("cell", "answers"),
    [("York | Jorvik", ("York", "Jorvik")), ("3,50", ("3,50",)), (3.0, ("3",)), (None, ()), ("N/A", ())],
)
def test_answers(cell, answers):
    assert label(CHATS, ask(None, cell)).questions[0].answers == answers


def test_a_sheet_must_say_which_questions_have_answers():
    with pytest.raises(InputError, match="needs a column named answer"):
        label(CHATS, ask("1").drop(columns="Answer"))
    with pytest.raises(InputError, match="row 1 repeats an earlier question"):
        label(CHATS, pd.concat([ask("1"), ask("2")]))


def test_a_memory_and_its_source_give_the_same_set(memory, tmp_path):
    import_chats(memory, CHATS, scope="ana")
    path = tmp_path / "questions.csv"
    path.write_text("My questions\n\nQUESTION;ANSWER;EVIDENCE\nWhere?;York;moved to\n;;\n", "utf-8-sig")
    assert label(memory, path, scope="ana").checksum == label(CHATS, ask(1)).checksum
    with pytest.raises(InputError, match="scope="):
        label(memory, path)
