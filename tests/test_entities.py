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
        ("we flew to São Paulo with Łukasz, not École", ["São Paulo", "Łukasz", "École"]),
        ("we train GPT-4 with AdamW at NASA, in May", ["GPT-4", "AdamW", "NASA"]),
        ("## Key Benefits\n1. **Better Sleep**: it helps", []),
        ("it cost 3.50 at 10am, e.g. on the 2nd", []),
        ("老王和李老师在杭州用Redis，还读了《三体》", ["Redis", "老王", "李老师", "杭州", "三体"]),
        ("我们公司旁边的超市很小，这个周末去医院", []),
    ],
)
def test_entities_are_found_as_written(text, entities):
    assert find_entities(text) == entities


@pytest.mark.parametrize(
    "code",
    [
        "call parse_config() or getUser in app/main.py, with --force and MAX_RETRIES",
        "run `git rebase` or `raise KeyError`, then call Path.home() or new Date()",
        "```python\nfrom typing import Any\nclass Node(Base): ...\n```",
        "def load(path):\n    raise NotImplementedError",
        "private static final Logger log = getLogger();\nimport React from 'react';\n",
    ],
)
def test_code_gives_no_entities(code):
    assert find_entities(f"I asked Priya about this:\n{code}") == ["Priya"]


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
