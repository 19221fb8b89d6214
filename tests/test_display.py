"""The HTML views and the plots of a memory."""

import warnings
from html.parser import HTMLParser

import pytest
from matplotlib import font_manager
from matplotlib.figure import Figure

from memlab import Config, Memory
from memlab.errors import InputError
from memlab.eval.plots import plot_embeddings, plot_timeline

HOSTILE = "<script>alert(1)</script> <img src=x onerror=alert(2)> {{ 7 * 7 }} costs $5^_ or $6"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.rows = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag == "tr":
            self.rows.append([])
        if tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_data(self, data):
        self.text += data
        if self.rows and self.rows[-1]:
            self.rows[-1][-1] += data.strip()


def axes():
    return Figure().subplots()


@pytest.fixture
def moved(memory):
    memory.add("I live in Leeds.", session="a", at="2024-01-01", id="old")
    memory.add("The soup was too salty.", session="a", at="2024-01-02", id="soup")
    memory.add("I live in York.", session="b", at="2024-06-01", id="new")
    memory.end_session(None)
    return memory


def test_users_text_stays_text_in_every_view(memory):
    memory.add(HOSTILE, speaker=HOSTILE, id=HOSTILE, scope=HOSTILE)
    context = memory.recall(f"{HOSTILE}?", scope=HOSTILE)
    for shown in (context, memory, Config(tags=(HOSTILE,))):
        html = shown._repr_html_()
        assert not Page(html).tags & {"script", "img"}
        assert HOSTILE in Page(html).text
        assert html.startswith('<div class="tex2jax_ignore mathjax_ignore"')


def test_a_context_splits_each_score_and_says_why_a_turn_was_dropped(moved):
    context = moved.configure(max_turns=1).recall("Where do I live?")
    rows = Page(context._repr_html_()).rows
    assert ["max_turns", "2", "max_turns better ones were taken"] in rows
    ranked = [row for row in rows if row[0].isdigit()]
    assert [row[1] for row in ranked] == ["kept", "max_turns", "max_turns"]
    for row, (hit, _) in zip(ranked, context.candidates, strict=True):
        score, *parts = (float(cell[: cell.index(".") + 3]) for cell in row[3:])
        assert score == pytest.approx(hit.score, abs=0.006)
        assert sum(parts) == pytest.approx(hit.score, abs=0.04)


def test_a_gated_and_an_empty_context_show(moved):
    assert "gate_threshold" in moved.configure(gate=True, gate_threshold=1.0).recall("Why?")._repr_html_()
    assert "nothing is recalled" in moved.recall("Why?", scope="empty")._repr_html_()


def test_a_memory_shows_its_tiers_and_changed_knobs(moved):
    rows = Page(moved.configure(budget=77)._repr_html_()).rows
    assert rows[1][:5] == ["default", "3", "3", "2", "2"]
    assert ["budget", "77", str(Config().budget)] in rows


def test_a_closed_memory_falls_back_to_its_repr():
    with Memory() as memory:
        assert "0 turns" in memory._repr_html_()
    assert memory._repr_html_() is None


def test_the_timeline_counts_each_tier(moved):
    ax = axes()
    assert plot_timeline(moved, ax=ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        *("L1 working turns (1)", "L2 turns (3)", "L2 episodes (2)", "L3 facts (2)", "L3 entities (0)")
    ]
    with pytest.raises(InputError, match="no turns"):
        plot_timeline(moved, "empty", ax)


def test_the_map_puts_like_turns_together(moved):
    ax = plot_embeddings(moved.frame(embeddings=True), marked=["old", "new", "soup"], ax=axes())
    old, new, soup = (complex(*note.xy) for note in ax.texts)
    assert abs(old - new) < abs(old - soup)
    with pytest.raises(InputError, match="embeddings=True"):
        plot_embeddings(moved.frame(), ax=axes())


def test_plots_draw_dollar_signs_and_chinese(memory):
    has_font = "Noto Sans CJK JP" in font_manager.get_font_names()
    memory.remember("我对花生过敏 $5^_ or $6" if has_font else "$5^_ or $6")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plot_timeline(memory, ax=axes()).figure.draw_without_rendering()
        ax = plot_embeddings(memory.frame(embeddings=True), "text", ax=axes())
        ax.figure.draw_without_rendering()
    assert "$5^_ or $6" in ax.get_legend().get_texts()[0].get_text()
