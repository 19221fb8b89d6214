"""The facts about a comparison that could change its verdict, a sentence each."""

from collections.abc import Iterator
from math import comb

import pandas as pd

from memlab.eval.markup import counted, listed, share
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.rescoring import with_check
from memlab.eval.report.settings import reader_names
from memlab.eval.report.tables import summarise
from memlab.eval.rows import QUESTION_KEY, question_scores
from memlab.eval.statistics import CHANCE, MIN_CLUSTERS, ROUNDING

_FEW_QUESTIONS = 100


def caveats(report: Analysis) -> list[str]:
    kinds = (_unlike_runs, _filters, _unscored, _unequal_room, _unequal_coverage, _small_sample)
    return list(dict.fromkeys(line for kind in kinds for line in kind(report)))


def _unequal_room(report: Analysis) -> Iterator[str]:
    for _, one in report.summary.iterrows():
        name, reader = one["system"], report.run_of[one["system"]]["reader"]
        if reader and one["fitted_share"] < 1:
            yield (
                f"{name} saw only {share(one['fitted_share'])} of the history, because the reader's "
                f"window is {reader['n_ctx']:,} tokens."
            )
        if reader and report.systems[name]["knobs"]["budget"] >= reader["n_ctx"]:
            yield f"Budgets were cut to fit the reader's window of {reader['n_ctx']:,} tokens."
    budgets = pd.Series({name: system["knobs"]["budget"] for name, system in report.systems.items()})
    if len(unusual := budgets[budgets != (usual := budgets.mode().max())]):
        others = [f"{budget:,} for {name}" for name, budget in unusual.items()]
        yield f"The budget is {usual:,} tokens, but {listed(others)}."


def _unlike_runs(report: Analysis) -> Iterator[str]:
    read = [run for run in report.runs if run["reader"]]
    if len(readers := reader_names(read)) > 1:
        yield f"These runs had different readers ({listed(readers)}), so a gap may be the reader's doing."
    if len(scorers := sorted({run["judge"] or f"rules v{run['scoring_version']}" for run in read})) > 1:
        yield (
            f"These runs were scored differently ({', '.join(scorers)}), so their answers do not compare. "
            "Use --rescore."
        )
    if len({run["prompt_version"] for run in read}) > 1:
        yield "These runs used different versions of the prompt."
    if read and (unread := [name for name, run in report.run_of.items() if not run["reader"]]):
        yield f"{listed(unread)} had no reader, and can be compared on evidence only."


def _filters(report: Analysis) -> Iterator[str]:
    rows = report.questions
    for name, count in rows[rows["gated"]]["system"].value_counts(sort=False).items():
        yield f"The gate of {name} withheld its recall on {counted(count, 'question')}."
    rejected = rows[rows["rejected"]]["system"].value_counts(sort=False)
    if rejected.empty:
        return
    thresholds = {run.get("answer_check") for run in report.runs}
    if len(thresholds) == 1 and None not in thresholds and "rescored" not in report.manifest:
        yield "Every system's replies went through the answer check, and a rejected one counts as no answer."
    elif len(rejected) < rows["system"].nunique():
        yield f"The answer check filtered only {listed(list(rejected.index))}, so this is not like for like."
    unfiltered = summarise(with_check(rows[rows["system"].isin(rejected.index)], 0))
    figures = [
        f"{share(one['accuracy'])} and {share(one['hallucination_rate'])} for {one['system']}"
        for _, one in unfiltered.iterrows()
    ]
    yield (
        f"The check rejected {rejected.sum():,} of the replies. Without it, accuracy and hallucination are "
        f"{'; '.join(figures)}."
    )


def _unscored(report: Analysis) -> Iterator[str]:
    # A question counts once, however many hardware profiles ran it.
    rows = report.rows[report.rows["status"] != "scored"].drop_duplicates(["system", *QUESTION_KEY])
    totals = report.questions["system"].value_counts()
    for (name, status), group in rows.groupby(["system", "status"], sort=False):
        reason = "".join(f" ({text})" for text in group["reason"].dropna().head(1))
        happened = "failed" if status == "failed" else "was skipped"
        yield f"{name} {happened} on {len(group):,} of {counted(totals[str(name)], 'question')}{reason}."
    cut = report.questions[report.questions["truncated"]]
    for unscored, group in cut.groupby(cut["outcome"].isna()):
        counts = [f"{count:,} for {name}" for name, count in group["system"].value_counts(sort=False).items()]
        fate = "are left out of the scores; raise --reply-tokens" if unscored else "were scored as they stood"
        yield f"Replies that were cut at the length limit ({listed(counts)}) {fate}."
    scored = report.questions[report.questions["status"] == "scored"]
    read = scored[scored["system"].map(lambda name: bool(report.run_of[name]["reader"])).astype(bool)]
    if unasked := len(read[read["outcome"].isna() & ~read["truncated"]].groupby(QUESTION_KEY)):
        yield f"Only the evidence is scored for {counted(unasked, 'question')} with no gold answer."
    if unlabelled := len(
        scored[scored["answerable"] & scored["evidence_recall"].isna()].groupby(QUESTION_KEY)
    ):
        yield f"Evidence recall leaves out {counted(unlabelled, 'question')} with no labelled evidence."


def _unequal_coverage(report: Analysis) -> Iterator[str]:
    if report.answered and report.questions["confidence"].isna().all():
        yield "These replies have no confidence, so hallucination cannot be compared at equal coverage."
    elif len(quiet := report.summary[report.summary["coverage"] < 0.5 - ROUNDING]):
        names = [f"{one['system']} ({share(one['coverage'])})" for _, one in quiet.iterrows()]
        yield f"{listed(names)} answered under half of the questions, too few for a rate at half coverage."


def _small_sample(report: Analysis) -> Iterator[str]:
    scores = question_scores(report.questions).dropna(subset=report.main_metric)
    n, conversations = len(scores.groupby(QUESTION_KEY)), scores["cluster"].nunique()
    if 0 < n < _FEW_QUESTIONS:
        yield f"The verdict rests on only {counted(n, 'question')}, so only a large difference can show."
    if 0 < conversations < MIN_CLUSTERS:
        yield f"The result is from {counted(conversations, 'conversation')}, and may not hold for others."
    # The smallest p-value is that of every conversation favouring the same system.
    elif (
        conversations and comb(len(report.systems) - len(report.ceilings), 2) * 2 / 2**conversations >= CHANCE
    ):
        yield f"{conversations} conversations are too few to show a clear lead among this many systems."
