from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.language.cues import asks_about_past, asks_when
from memlab.language.dates import find_dates

FRIDAY = datetime(2023, 6, 9, 12, tzinfo=UTC)


def days(period):
    first, _, last = period.partition(" ")
    return date.fromisoformat(first), date.fromisoformat(last or first)


@pytest.mark.parametrize(
    ("text", "period"),
    [
        ("We met on 8 May 2023.", "2023-05-08"),
        ("the 8th of May, 2021", "2021-05-08"),
        ("Sept. 3, 2020 was hot", "2020-09-03"),
        ("What happened on December 1,2022?", "2022-12-01"),
        ("it broke on may 3rd", "2023-05-03"),
        ("on Monday, 5 June", "2023-06-05"),
        ("logged 2023-05-08T10:00Z", "2023-05-08"),
        ("25/12/2022", "2022-12-25"),
        ("12/25/2022", "2022-12-25"),
        ("on 29 February", "2020-02-29"),
        ("What did I do in October?", "2022-10-01 2022-10-31"),
        ("I'll be away in October", "2023-10-01 2023-10-31"),
        ("I'm flying out on March 2", "2024-03-02"),
        ("back in 2019", "2019-01-01 2019-12-31"),
        ("late April", "2023-04-21 2023-04-30"),
        ("the second week of May", "2023-05-08 2023-05-14"),
        ("the last week of August 2022", "2022-08-25 2022-08-31"),
        ("the first half of 2022", "2022-01-01 2022-06-30"),
        ("Q3 2021", "2021-07-01 2021-09-30"),
        ("summer of 2020", "2020-06-01 2020-08-31"),
        ("in March last year", "2022-03-01 2022-03-31"),
        ("between August 11 and August 15 2021", "2021-08-11 2021-08-15"),
        ("from November to February", "2022-11-01 2023-02-28"),
        ("between 2019 and 2021", "2019-01-01 2021-12-31"),
        ("May 3-5, 2022", "2022-05-03 2022-05-05"),
        ("the week before 9 June", "2023-06-02 2023-06-08"),
        ("the Sunday before 25 May 2023", "2023-05-21"),
        ("two days after Jan 30, 2022", "2022-02-01"),
        ("Last night was rough", "2023-06-08"),
        ("the day after tomorrow", "2023-06-11"),
        ("last Friday", "2023-06-02"),
        ("last Tues", "2023-06-06"),
        ("next Tuesday", "2023-06-13"),
        ("I saw her on Monday", "2023-06-05"),
        ("I'll see her on Monday", "2023-06-12"),
        ("Tuesday last week", "2023-05-30"),
        ("last week", "2023-05-29 2023-06-04"),
        ("this past weekend", "2023-06-03 2023-06-04"),
        ("the end of last month", "2023-05-21 2023-05-31"),
        ("last winter", "2022-12-01 2023-02-28"),
        ("last summer", "2022-06-01 2022-08-31"),
        ("the year before last", "2021-01-01 2021-12-31"),
        ("ten days ago", "2023-05-30"),
        ("two weeks ago", "2023-05-23 2023-05-29"),
        ("a couple of months ago", "2023-03-01 2023-04-30"),
        ("it will ship in 3 days", "2023-06-12"),
        ("in the past 3 months", "2023-03-09 2023-06-09"),
        ("我2025年4月23日到的", "2025-04-23"),
        ("二〇二一年十二月三十一日", "2021-12-31"),
        ("２０２２年３月", "2022-03-01 2022-03-31"),
        ("三月五号去的", "2023-03-05"),
        ("1月中旬", "2023-01-11 2023-01-20"),
        ("10月份去了哪里", "2022-10-01 2022-10-31"),
        ("打算10月去", "2023-10-01 2023-10-31"),
        ("去年下半年", "2022-07-01 2022-12-31"),
        ("去年3月到5月", "2022-03-01 2022-05-31"),
        ("3月5到8号", "2023-03-05 2023-03-08"),
        ("大前天", "2023-06-06"),
        ("上周二", "2023-05-30"),
        ("上上个星期天", "2023-05-28"),
        ("下周五", "2023-06-16"),
        ("上个月15号", "2023-05-15"),
        ("三天前", "2023-06-06"),
        ("半年前", "2022-12-01 2022-12-31"),
        ("最近两周", "2023-05-26 2023-06-09"),
        ("会议在2023-05-08举行", "2023-05-08"),
    ],
)
def test_expression_names_its_days(text, period):
    assert [(found.first, found.last) for found in find_dates(text, FRIDAY)] == [days(period)]


@pytest.mark.parametrize(
    "text",
    [
        "May I ask something?",
        "we march on",
        "these 2 may fail, and this may help",
        "I had lunch with April and a gift for June",
        "listen on port 2048 or in 2048 bytes",
        "numpy 1.2.2023 and v2023.1.5",
        "it costs $2020, or 1999 dollars",
        "sleep(2000); x = 2021",
        "01/02/2024",
        "31 June 2023",
        "I sat in the sun and began to fall",
        "I swim every Tuesday, twice a week",
        "the last week of school",
        "I wrote it in 3 days",
        "以前天天跑步",
        "目前年薪不高，过去年份的也是",
        "我在这个月饼店周围转了三个月",
        "每周三都去，马上周末了",
        "我喜欢夏天",
    ],
)
def test_look_alikes_are_not_dates(text):
    assert find_dates(text, FRIDAY) == []


def test_flags_tell_relative_and_yearless_dates_apart():
    found = find_dates("yesterday, 3 May, and 4 May 2020", FRIDAY)
    assert [(one.relative, one.yearless) for one in found] == [(True, False), (False, True), (False, False)]


def test_today_is_the_day_in_the_speakers_zone():
    now = datetime(2023, 5, 8, 1, tzinfo=timezone(timedelta(hours=8)))
    assert find_dates("yesterday", now)[0].first == date(2023, 5, 7)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("İ went yesterday, not on 3 May.", {"yesterday": "8 June 2023", "3 May": "3 May 2023"}),
        ("Last week and last year", {"Last week": "the week before 9 June 2023", "last year": "2022"}),
        ("last month's bill", {"last month": "May 2023"}),
        ("我昨天去了，上个月也去了", {"昨天": "2023年6月8日", "上个月": "2023年5月"}),
    ],
)
def test_each_mention_has_its_place_and_a_label(text, labels):
    assert {text[found.start : found.end]: found.label for found in find_dates(text, FRIDAY)} == labels


def test_questions_about_when():
    assert all(map(asks_when, ["When did Ana move?", "In which year was that?", "我哪天去的医院？"]))
    assert not any(
        map(asks_when, ["What did I eat when I was ill?", "When I was ill, who came?", "我去了哪里？"])
    )


def test_questions_about_the_past():
    assert all(map(asks_about_past, ["Where did I use to live?", "What was my old number?", "我原来住哪？"]))
    assert not any(
        map(asks_about_past, ["Where do I live?", "What did I buy in the past month?", "我住哪？"])
    )


PIECES = """last next this the week weekend month year May February 29 31 0 1st 2020 9999 ago in of before
between and to - / . , early half first quarter Friday summer a few 999 days christmas
年 月 日 上 下 周 十 两 零 几 半 个 天 前 到 去 底"""


@settings(derandomize=True, max_examples=400, deadline=None)
@given(
    st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=2), max_size=12),
    st.sampled_from([" ", ""]),
    st.datetimes() | st.sampled_from([datetime.min, datetime.max]),
)
def test_any_text_at_any_time_gives_ordered_spans(pieces, gap, now):
    text, done = gap.join(pieces), 0
    for found in find_dates(text, now):
        assert done <= found.start < found.end <= len(text)
        assert found.first <= found.last
        done = found.end
