"""Search terms, sentences and passages."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memlab.language.passages import passages, sentences
from memlab.language.terms import terms

texts = st.text(st.sampled_from("ab Z9.!?\n。猫咪_-'\"\0🎉é") | st.characters(), max_size=200)


@pytest.mark.parametrize(
    ("asked", "said"),
    [
        ("running", "She runs daily"),
        ("buy", "I bought one"),
        ("cafe", "at the Café"),
        ("retries", "set max_retries"),
        ("timeout", "call setTimeout"),
        ("gpt-4", "ask ＧＰＴ－４"),
        ("python", "我用Python写的"),
        ("猫", "邻居的猫跑了"),
        ("花生", "我对花生过敏"),
        ("🎉", "done🎉"),
        ("Lodz", "The parcel went to Łódź."),
        ("tromso", "a week in TROMSØ"),
        ("Diyarbakir istanbul", "İstanbul'dan Diyarbakır'a"),
        ("Da Nang", "bay đến Đà Nẵng"),
        ("strasse", "Lange Straße"),
        ("किताब", "मैंने नई किताब खरीदी।"),
        ("كتاب", "هَذَا كِتَابٌ"),
        ("שלום", "שָׁלוֹם לך"),
        ("กาแฟ", "ฉันชอบดื่มกาแฟตอนเช้า"),
        ("น้ำ", "ขอน้ำเปล่า"),
        ("iphone", "ซื้อiPhoneใหม่"),
        ("ກາເຟ", "ຂ້ອຍມັກກາເຟຫຼາຍ"),
        ("កាហ្វេ", "ខ្ញុំចូលចិត្តកាហ្វេ។"),
    ],
)
def test_a_word_matches_its_other_forms(asked, said):
    assert set() < set(terms(asked)) <= set(terms(said))


@pytest.mark.parametrize("text", ["मैंने नई किताब खरीदी", "நான் புத்தகம் வாங்கினேன்", "আমি বই কিনেছি"])
def test_vowel_signs_do_not_split_a_word(text):
    assert terms(text) == text.split()


def test_an_identifier_is_also_a_term_of_its_own():
    assert set(terms("max_retries")) - set(terms("max retries")) == {"max_retries"}


def test_stop_words_and_punctuation_give_no_terms():
    assert terms("What's that, and who did?") == []


def test_sentences_end_at_stops_but_not_inside_numbers():
    text = "It costs 3.50 now. Really?\n好的。谢谢"
    assert [text[slice(*span)] for span in sentences(text)] == [
        "It costs 3.50 now.",
        "Really?",
        "好的。",
        "谢谢",
    ]


@given(texts)
def test_terms_survive_being_stored_with_spaces_between(text):
    assert " ".join(terms(text)).split() == terms(text)


@given(texts, st.integers(20, 80))
def test_passages_are_short_and_lose_nothing_but_white_space(text, size):
    parts = [text[start:stop] for start, stop in passages(text, size)]
    assert "".join("".join(parts).split()) == "".join(text.split())
    assert parts and all(len(part.strip()) <= size for part in parts)
