"""Measure the gate and updated facts: `python eval/gate_and_updates.py`. Writes two tables to results/."""

import random
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd
from fit import open_memory, without_evidence

from memlab import Config, load_dataset
from memlab.eval.metrics import auroc

RESULTS = Path(__file__).parents[2] / "results"
PADDING_SESSIONS = 40


def asked(name: str, preset: str) -> Iterator[tuple[str, bool, float, bool]]:
    """Each test question's language, whether memory holds its answer, its support, and if it was withheld."""
    for conversation in load_dataset(name, "test").conversations:
        with open_memory(Config.load(preset)) as memory:
            memory.add_many(conversation.turns)
            for question in conversation.questions:
                context = memory.recall(question.text, now=conversation.now(question))
                language = question.language if question.language == conversation.language else "cross"
                yield language, question.answerable, context.support, not context.supported


def padded_oracle() -> Iterator[tuple]:
    """LongMemEval's oracle questions, each with another history's sessions, and whether it is unseen."""
    histories = load_dataset("longmemeval", "dev")
    fitted = {question.id for question in histories.questions}
    for conversation in load_dataset("longmemeval-oracle").conversations:
        (question,) = conversation.questions
        if question.answerable and question.evidence:
            chance = random.Random(question.id)
            donor = chance.choice(
                [one for one in histories.conversations if one.questions[0].id != question.id]
            )
            others = without_evidence(donor, donor.questions[0])
            sessions = list(dict.fromkeys(turn.session for turn in others))[:PADDING_SESSIONS]
            # Moved to end when the question is asked, so that dates do not give the evidence away.
            shift = conversation.now(question) - donor.now(donor.questions[0])
            padding = [
                replace(
                    turn, id=f"padding-{turn.id}", session=f"padding-{turn.session}", at=turn.time + shift
                )
                for turn in others
                if turn.session in sessions
            ]
            yield conversation, question, padding, question.id not in fitted


def longmemeval() -> tuple[list[tuple[str, bool, float, bool]], pd.DataFrame]:
    cases, updates = [], []
    for conversation, question, padding, unseen in padded_oracle():
        is_update = question.category == "knowledge-update"
        # Every update question, and a third of the rest: each costs an ingest.
        if not is_update and (not unseen or random.Random(question.id).random() > 1 / 3):
            continue
        with open_memory(Config()) as memory:
            for turns, answerable in ((padding, False), (conversation.turns, True)):
                memory.add_many(turns)
                context = memory.recall(question.text, now=conversation.now(question))
                cases += [("en", answerable, context.support, not context.supported)] * unseen
        if is_update:
            evidence = [turn for turn in conversation.turns if turn.id in question.evidence]
            newest = max(turn.time for turn in evidence)
            updates.append(any(turn.id in context.turn_ids for turn in evidence if turn.time == newest))
    return cases, pd.DataFrame({"questions": [len(updates)], "newest_evidence_in_context": [sum(updates)]})


def main() -> None:
    cases, updates = longmemeval()
    runs = {("longmemeval, with and without evidence", "default"): cases}
    for name, preset in (
        ("locomo", "default"),
        ("lifebench", "default"),
        ("bundled", "default"),
        ("bundled", "multilingual"),
    ):
        runs[name, preset] = list(asked(name, preset))
    rows = []
    for (name, preset), run in runs.items():
        frame = pd.DataFrame(run, columns=["language", "answerable", "support", "withheld"])
        for language, group in frame.groupby("language"):
            yes, no = group[group["answerable"]], group[~group["answerable"]]
            area = auroc(yes["support"], no["support"])
            rows.append(
                (
                    name,
                    preset,
                    language,
                    len(yes),
                    len(no),
                    area,
                    yes["withheld"].mean(),
                    no["withheld"].mean(),
                )
            )
    columns = ["set", "preset", "language", "answerable", "unanswerable", "auroc"]
    gate = pd.DataFrame(rows, columns=[*columns, "withheld_answerable", "withheld_unanswerable"]).round(3)
    for name, table in (("gate", gate), ("updates", updates)):
        table.to_csv(RESULTS / f"{name}.csv", index=False)
        print(table.to_string(index=False))


if __name__ == "__main__":
    main()
