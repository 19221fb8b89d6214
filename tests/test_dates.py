from datetime import UTC, date, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memlab.language.dates import find_dates

FRIDAY = datetime(2023, 6, 9, 12, tzinfo=UTC)
WEDNESDAY = datetime(2024, 5, 15, 12, tzinfo=UTC)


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
        ("summer of 2020", "2020-01-01 2020-12-31"),
        ("the last week of August 2022", "2022-08-01 2022-08-31"),
        ("sixteen days ago", "2023-05-24"),
        ("forty-two days ago", "2023-04-28"),
        ("My flight is on Monday.", "2023-06-12"),
        ("我周一有个面试", "2023-06-12"),
        ("下個禮拜三", "2023-06-14"),
        ("in March last year", "2022-03-01 2022-03-31"),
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
        ("ten days ago", "2023-05-30"),
        ("two weeks ago", "2023-05-23 2023-05-29"),
        ("a couple of months ago", "2023-03-01 2023-04-30"),
        ("in the past 3 months", "2023-03-09 2023-06-09"),
        ("我2025年4月23日到的", "2025-04-23"),
        ("二〇二一年十二月三十一日", "2021-12-31"),
        ("２０２２年３月", "2022-03-01 2022-03-31"),
        ("三月五号去的", "2023-03-05"),
        ("1月中旬", "2023-01-11 2023-01-20"),
        ("10月份去了哪里", "2022-10-01 2022-10-31"),
        ("打算10月去", "2023-10-01 2023-10-31"),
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
        "Payday is the last Friday of every month.",
        "we meet last Friday of each month, and every other Monday",
        "it was my last night there, and the next week was hard",
        "我税前年薪30万",
        "如今年轻人都这样，这说明天气变了",
        "每个月最后一个周五发工资",
    ],
)
def test_look_alikes_are_not_dates(text):
    assert find_dates(text, FRIDAY) == []


def test_flags_tell_relative_and_yearless_dates_apart():
    found = find_dates("yesterday, 3 May, and 4 May 2020", FRIDAY)
    assert [(one.relative, one.certain) for one in found] == [(True, True), (False, False), (False, True)]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("I went last Friday.", "10 May 2024"),
        ("I went this past Monday.", "13 May 2024"),
        ("It was moved to next Monday.", "20 May 2024"),
        ("See you this Friday.", "17 May 2024"),
        ("Friday next week suits me.", "24 May 2024"),
        ("I bought one last week.", "the week before 15 May 2024"),
        ("We married last August.", "August 2023"),
        ("That was sixteen days ago.", "29 April 2024"),
        ("面试改到下周五", "2024年5月24日"),
        ("小王上个月辞职了", "2024年4月"),
        ("我前年搬的家", "2022年"),
        ("从明天起早睡", "2024年5月16日"),
    ],
)
def test_a_date_with_one_reading_is_certain(text, label):
    assert [(found.label, found.certain) for found in find_dates(text, WEDNESDAY)] == [(label, True)]


@pytest.mark.parametrize(
    "text",
    [
        "My flight is on Friday.",
        "We talked on Monday.",
        "I went last Monday.",
        "See you next Friday.",
        "See you next weekend.",
        "We married last March.",
        "It is her last week.",
        "a year and two months ago",
        "two or three days ago",
        "half a year ago",
        "The last three months were hard.",
        "我周五有个面试",
        "婚前年收入一般",
        "饭后天就黑了",
        "手术三天后拆线",
        "考试三天前别熬夜",
    ],
)
def test_a_date_with_two_readings_may_rank_but_is_not_certain(text):
    assert [found.certain for found in find_dates(text, WEDNESDAY)] == [False]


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


PIECES = """last next this the week weekend month year May February 29 31 0 1st 2020 9999 ago in of before
between and to - / . , early half first quarter Friday summer a few 999 days christmas
年 月 日 上 下 周 十 两 零 几 半 个 天 前 到 去 底"""


@settings(derandomize=True, max_examples=200, deadline=None)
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
