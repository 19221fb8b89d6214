import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.language.tokens import estimate_tokens

# Each text, with the number of tokens that Qwen2's and Llama 3's tokenizers give it.
COUNTED = [
    (
        "[8 May 2023] Maria: I finally finished the quilt for my sister, and she loved it.\n"
        "[9 May 2023] assistant: That is lovely to hear! How long did it take you?",
        49,
        45,
    ),
    ("We switched the cluster to PostgreSQL 16.2 yesterday; the commit is 9f86d081884c7d65.", 34, 27),
    (
        "def retry(call, attempts=3):\n    for attempt in range(attempts):\n        try:\n"
        "            return call()\n        except OSError:\n            time.sleep(2**attempt)",
        35,
        35,
    ),
    ("我对花生过敏，下周三要去杭州的医院复查，记得提醒我带上次的化验单。", 22, 32),
    ("我對花生過敏，下週三要去醫院複查，記得提醒我帶上次的化驗單。", 24, 30),
    ("昨日は妹と一緒に公園を散歩して、夕方に駅の近くでラーメンを食べました。", 25, 29),
    ("어제 동생과 함께 공원을 산책하고 저녁에는 집에서 요리를 했어요.", 25, 21),
    (
        "Ich habe gestern mit meiner Schwester einen langen Spaziergang gemacht und danach Kuchen gebacken.",
        25,
        25,
    ),
    ("Ayer fui al mercado con mi hermana y compramos verduras frescas para la cena del domingo.", 23, 23),
    ("Kemarin saya pergi ke pasar bersama adik saya untuk membeli sayuran dan buah segar.", 25, 25),
    ("Вчера мы с сестрой долго гуляли по парку, а вечером испекли яблочный пирог.", 31, 28),
    ("เมื่อวานฉันไปตลาดกับน้องสาวเพื่อซื้อผักและผลไม้สด", 28, 25),
]
texts = st.text(st.sampled_from(" \n\taA0\ud800ơก") | st.characters(), max_size=60)


@pytest.mark.parametrize(("text", "qwen", "llama"), COUNTED)
def test_the_estimate_is_within_a_quarter_of_current_tokenizers(text, qwen, llama):
    assert estimate_tokens(text) == pytest.approx((qwen + llama) / 2, rel=0.25)


def test_the_estimate_errs_high_on_a_context():
    text, qwen, llama = COUNTED[0]
    assert max(qwen, llama) <= estimate_tokens(text) <= 1.1 * max(qwen, llama)


@settings(derandomize=True)
@given(texts, texts)
def test_more_text_never_costs_less(text, more):
    assert bool(text) <= estimate_tokens(text) <= estimate_tokens(f"{text}\n{more}")


@settings(derandomize=True)
@given(st.lists(texts, max_size=5))
def test_lines_that_fit_one_by_one_fit_together(lines):
    assert estimate_tokens("\n".join(lines)) <= sum(estimate_tokens(f"{line}\n") for line in lines)
