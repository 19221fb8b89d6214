"""Do drafted labels rank configs as the true labels do? Prints Kendall's tau on `evidence_recall`.

The drafts hold the data sets' text, so they stay in memlab's cache. Only the first run needs the reader.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import pandas as pd
from scipy.stats import kendalltau

import memlab
from memlab.config import Config
from memlab.eval.datasets import Conversation
from memlab.eval.drafting_prompts import content_words
from memlab.eval.metrics import evidence_scores
from memlab.eval.replay import replay
from memlab.models.readers import DEFAULT_READER
from memlab.paths import cache_dir

# Drafts for each conversation. On LoCoMo's five that makes the default sample of 150.
DRAFTS = {"locomo": 30, "bundled": 20}
TRUE_QUESTIONS = 300
DESIGNS = ("funnel", "hybrid", "distill", "anchor", "typed")


def configs() -> dict[str, Config]:
    """This list was fixed before any agreement was measured."""
    default = Config()
    usual, none = default.weights, dict.fromkeys(default.weights, 0.0)
    changes = {
        "default": {},
        "only dense": {"weights": none | {"dense": 1.0}},
        "only keyword": {"weights": none | {"keyword": 1.0}},
        "only tokens": {"weights": none | {"tokens": 1.0}},
        "dense and keyword": {"weights": none | {"dense": 1.0, "keyword": 1.0}},
        "no keyword or tokens": {"weights": {"keyword": 0.0, "tokens": 0.0}},
        "no speaker": {"weights": {"speaker": 0.0}},
        "heavy keyword": {"weights": {"keyword": 3 * max(usual.values())}},
        "heavy freshness": {"weights": {"freshness": 3 * max(usual.values())}},
        "3 candidates a route": {"dense_candidates": 3, "keyword_candidates": 3},
        "10 candidates a route": {"dense_candidates": 10, "keyword_candidates": 10},
        "1 dense candidate": {"dense_candidates": 1},
        "budget 250": {"budget": 250},
        "budget 500": {"budget": 500},
        "budget 2000": {"budget": 2000},
        "2 turns": {"max_turns": 2},
        "6 turns": {"max_turns": 6},
        "no neighbours": {"neighbours": 0},
        "no profile or later turns": {"profile_share": 0.0, "later_turns": 0},
    }
    presets = {name: Config.load(name) for name in DESIGNS}
    return {name: default.replace(knobs) for name, knobs in changes.items()} | presets


def with_drafts(name: str, reader: str, folder: Path) -> list[Conversation]:
    """The English dev conversations, each with a sample of its true questions and with drafts."""
    dataset = memlab.load_dataset(name, "dev").where(
        lambda chat, one: chat.language == one.language == "en" and one.answerable and one.evidence
    )
    conversations = []
    for chat in dataset.sample(TRUE_QUESTIONS).conversations:
        drafts = memlab.draft_labels(chat.turns, folder / f"{chat.id}.jsonl", reader, sample=DRAFTS[name])
        conversations.append(replace(chat, questions=(*chat.questions, *drafts.questions)))
    return conversations


def scores(conversation: Conversation, named: dict[str, Config]) -> list[dict[str, object]]:
    by_ingest: dict[str, dict[str, Config]] = {}
    for name, config in named.items():
        by_ingest.setdefault(repr(config.stage("ingest")), {})[name] = config
    rows = []
    for group in by_ingest.values():
        for memory, moment in replay(conversation, next(iter(group.values()))):
            question = moment.question
            words = content_words(question.text) - content_words(" ".join(t.who for t in moment.evidence))
            copied = words & content_words(" ".join(turn.text for turn in moment.evidence))
            about = {"labels": "drafted" if question.drafted_by else "true", "reader": question.drafted_by}
            for name, config in group.items():
                context = memory.configure(config).recall(question.text, moment.session, now=moment.now)
                found = evidence_scores(context.text, moment)
                rows.append({"config": name, "copied": len(copied) / max(1, len(words)), **about, **found})
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--datasets", nargs="+", choices=DRAFTS, default=list(DRAFTS))
    parser.add_argument("--reader", default=DEFAULT_READER)
    parser.add_argument("--drafts", type=Path, help="a folder for the drafts; give each reader its own")
    arguments, named = parser.parse_args(), configs()
    for name in arguments.datasets:
        conversations = with_drafts(name, arguments.reader, arguments.drafts or cache_dir("drafts"))
        rows = pd.DataFrame(row for conversation in conversations for row in scores(conversation, named))
        table = rows.pivot_table("evidence_recall", "config", "labels").sort_values("true", ascending=False)
        # Budgets and designs are far apart and easy to agree on, so the rest are also ranked alone.
        close = table[[not one.startswith("budget") and one not in DESIGNS for one in table.index]]
        print(f"\n{name} dev, drafted by {', '.join(rows['reader'].dropna().unique())}")
        for labels, own in rows.query("config == 'default'").groupby("labels"):
            print(
                f"{len(own)} {labels} labels; {own['copied'].mean():.0%} of their words are in the evidence"
            )
        print(table.round(3).to_string())
        for which, part in (("all", table), ("the close", close)):
            tau = kendalltau(part["true"], part["drafted"]).statistic
            loss = part["true"].max() - part["true"][part["drafted"].idxmax()]
            print(f"Over {which} {len(part)} configs: tau {tau:.2f}; the drafts' choice loses {loss:.3f}")


if __name__ == "__main__":
    main()
