import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.language.entities import find_entities


@pytest.mark.parametrize(
    ("text", "entities"),
    [
        ("Yesterday I met Ana Müller in New York, and ana müller waved.", ["Ana Müller", "New York"]),
        ("Thanks Maya! Priya said that Dr. O'Brien is away on Monday.", ["Maya", "Priya", "O'Brien"]),
        ("When did Tom's sister join the Bank of England?", ["Tom", "Bank of England"]),
        ("Painting helps. Life is good. Nothing worked. Sounds great, I'm in!", []),
        ("I saw June in May.", ["June"]),
        ("we flew to São Paulo with Łukasz, not École", ["São Paulo", "Łukasz", "École"]),
        (
            'I reread "The Left Hand of Darkness" and said "that was great, really"',
            ["The Left Hand of Darkness"],
        ),
        ("call parse_config() or getUser in app/main.py", ["parse_config()", "getUser", "app/main.py"]),
        ("it fails with ECONNRESET, E1101 and error 502", ["ECONNRESET", "E1101", "error 502"]),
        ("run `git rebase` with --force-with-lease", ["git rebase", "--force-with-lease"]),
        ("we use Python 3.11, C++ and numpy 2.1.0 at NASA", ["Python 3.11", "C++", "2.1.0", "NASA"]),
        ("it cost 3.50 at 10am, e.g. on the 2nd", []),
        ("老王和李老师在复旦大学读《三体》", ["老王", "李老师", "复旦大学", "三体"]),
        ("我在杭州用Redis和docker，改了max_retries", ["杭州", "Redis", "docker", "max_retries"]),
        ("我们公司旁边的超市很小，这个周末去医院", []),
    ],
)
def test_entities_are_found_as_written(text, entities):
    assert find_entities(text) == entities


PIECES = [
    "The",
    "Ana",
    "I",
    "of",
    " ",
    " ",
    ". ",
    "&",
    "_",
    "-",
    '"',
    "`",
    "《",
    "》",
    "3.1",
    "大学",
    "老王",
    "Monday",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=15).map("".join))
def test_entities_are_distinct_parts_of_the_text(text):
    entities = find_entities(text)
    assert all(entity.strip() and entity in text for entity in entities)
    assert len({entity.casefold() for entity in entities}) == len(entities)
