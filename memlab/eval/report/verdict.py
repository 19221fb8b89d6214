"""What a comparison on one data set found, in plain words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from math import comb
from typing import Any

import pandas as pd

from memlab.eval.markup import counted, listed, share
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.columns import p_statement, points
from memlab.eval.report.rescoring import with_check
from memlab.eval.report.tables import AT_HALF, summarise
from memlab.eval.rows import QUESTION_KEY, question_scores
from memlab.eval.statistics import CONFIDENCE, MIN_CLUSTERS, ROUNDING

_CHANCE = 1 - CONFIDENCE
_FEW_QUESTIONS = 100
_BEST = {"accuracy": "is the most accurate", "evidence_recall": "shows the most evidence"}


@dataclass(frozen=True)
class Verdict:
    headline: str
    findings: list[str]
    caveats: list[str]

    def __str__(self) -> str:
        return "\n".join([self.headline, *self.findings, *self.caveats])


@dataclass(frozen=True)
class _Gap:
    """One system's score minus another's, on the questions that both were scored on."""

    n: int
    difference: float
    low: float
    high: float
    p: str
    clear: bool

    def __str__(self) -> str:
        return f"{'is unlikely to' if self.clear else 'could'} be chance ({self.p})"


def verdict(report: Analysis) -> Verdict:
    metric = report.main_metric
    scores = report.summary.set_index("system")
    scored = scores.dropna(subset=metric).sort_values(metric, ascending=False, kind="stable")
    contenders = scored.drop(report.ceilings, errors="ignore")
    caveats = list(dict.fromkeys(_caveats(report)))
    if scored.empty:
        cause = "no scored question has a gold answer or labelled evidence"
        if not report.summary["n"].any():
            cause = "no question was scored"
        elif not any(run["reader"] for run in report.runs):
            cause = "no question has labelled evidence"
        return Verdict(f"There is no verdict: {cause}.", [], caveats)
    best = (scored if contenders.empty else contenders).index[0]
    findings = [
        *_lead(report, contenders),
        *_reason(report, contenders),
        *_hallucination(report, contenders),
        *_ceilings(report, scored, best),
    ]
    return Verdict(_headline(report, contenders if len(contenders) else scored.head(1)), findings, caveats)


def model_name(name: str) -> str:
    """A hub model without its owner and revision, which the settings give."""
    return re.sub(r"^[\w.-]+/([^@/]+)@[0-9a-f]+", r"\1", name)


def _gap(report: Analysis, metric: str, system: str, versus: str) -> _Gap | None:
    tests = report.pairwise[report.pairwise["metric"] == metric]
    for pair, sign in (((system, versus), 1), ((versus, system), -1)):
        for _, test in tests[(tests["system"] == pair[0]) & (tests["versus"] == pair[1])].iterrows():
            low, high = sorted([sign * test["low"], sign * test["high"]])
            p, clear = p_statement(test["p_holm"], test["at_floor"]), test["p_holm"] < _CHANCE
            return _Gap(test["n"], sign * test["difference"], low, high, p, clear)
    return None


def _clearly_behind(report: Analysis, contenders: pd.DataFrame) -> list[str]:
    best, *others = contenders.index
    gaps = {other: _gap(report, report.main_metric, best, other) for other in others}
    return [other for other, gap in gaps.items() if gap and gap.clear and gap.difference > 0]


def _headline(report: Analysis, contenders: pd.DataFrame) -> str:
    metric, best = report.main_metric, contenders.index[0]
    values = contenders[metric]
    score = share(values.iloc[0]) + (" right" if metric == "accuracy" else " of the needed turns")
    if len(contenders) == 1:
        low, high = (share(contenders[f"{metric}_{end}"].iloc[0]) for end in ("low", "high"))
        return f"{best} gets {score} (95% interval {low} to {high}). It has no rival in this run."
    level = list(values.index[values > values.iloc[0] - ROUNDING])
    if len(level) > 1:
        return f"No winner: {listed(level)} are level, with {score}."
    against = f"{score}, against {share(values.iloc[1])} for {values.index[1]}"
    if len(_clearly_behind(report, contenders)) == len(contenders) - 1:
        return f"{best} {_BEST[metric]}: {against}."
    return f"No clear winner: {best} leads with {against}, but its lead could be chance."


def _lead(report: Analysis, contenders: pd.DataFrame) -> Iterator[str]:
    if len(contenders) < 2:
        return
    best, second, *rest = contenders.index
    if (gap := _gap(report, report.main_metric, best, second)) is None:
        yield f"{best} and {second} were scored on different questions, so no test compares them."
    elif abs(gap.difference) > ROUNDING:
        span = (
            f" (95% interval {points(gap.low)} to {points(gap.high)})"
            if gap.high - gap.low > ROUNDING
            else ""
        )
        verb = "leads" if gap.difference > 0 else "trails"
        corrected = f"Allowing for the {len(contenders)} contenders, that" if rest else "That"
        yield (
            f"On the {counted(gap.n, 'question')} scored for both, {best} {verb} {second} by "
            f"{100 * abs(gap.difference):.1f} points{span}. {corrected} {gap}."
        )
    behind = _clearly_behind(report, contenders)
    for words, clear in (("is clearly ahead of", True), ("is not clearly ahead of", False)):
        if names := [name for name in rest if (name in behind) == clear]:
            figures = [f"{name} ({share(contenders[report.main_metric][name])})" for name in names]
            yield f"{best} {words} {listed(figures)}."


def _reason(report: Analysis, contenders: pd.DataFrame) -> Iterator[str]:
    if len(contenders) < 2:
        return
    (best, ours), (second, theirs) = contenders.head(2).iterrows()
    our_size, their_size = (f"{one['context_tokens']:,.0f}" for one in (ours, theirs))
    if report.main_metric == "accuracy" and (gap := _gap(report, "evidence_recall", str(best), str(second))):
        yield (
            f"{best} showed the reader {share(ours['evidence_recall'])} of the needed turns in {our_size} "
            f"tokens, and {second} {share(theirs['evidence_recall'])} in {their_size}. That gap {gap}."
        )
    else:
        yield f"{best} uses {our_size} tokens of context on average, and {second} uses {their_size}."


def _hallucination(report: Analysis, contenders: pd.DataFrame) -> Iterator[str]:
    """The most accurate system against the best of the others; at equal coverage where that can be had."""
    if report.main_metric != "accuracy" or contenders.empty:
        return
    equal = contenders[AT_HALF].count() >= min(2, len(contenders))
    metric = AT_HALF if equal else "hallucination_rate"
    rates = contenders[metric].dropna()
    best, *others = [rates.index[0], *rates.iloc[1:].sort_values(kind="stable").index]
    if equal:
        line = f"On the half of the questions that it is surest of, {best} gets "
        line += f"{share(rates[best])} wrong"
    else:
        line = f"{best} gives a wrong answer to {share(rates[best])} of all questions"
    if others and (gap := _gap(report, metric, best, others[0])):
        rank = ", the lowest of the others" if len(others) > 1 else ""
        line += f", against {share(rates[others[0]])} for {others[0]}{rank}. That gap {gap}"
        coverage = [share(contenders["coverage"][name]) for name in (best, others[0])]
        if not equal and coverage[0] != coverage[1]:
            line += f", and is not like for like: they answer {listed(coverage)} of the questions"
    yield line + "."


def _ceilings(report: Analysis, scored: pd.DataFrame, best: str) -> Iterator[str]:
    metric = report.main_metric
    for name in scored.index.intersection(report.ceilings).drop(best, errors="ignore"):
        ceiling = scored.loc[name]
        line = f"{name} is a ceiling, not a contender: it is handed the "
        if report.systems[name]["kind"] == "oracle":
            line += "labelled evidence"
        else:
            line += f"whole history, {ceiling['context_tokens']:,.0f} tokens on average"
        if metric == "accuracy" and (gap := _gap(report, metric, best, name)):
            line += f", and gets {share(ceiling[metric])} right. Its gap to {best} {gap}"
        yield line + "."


def _caveats(report: Analysis) -> Iterator[str]:
    yield from _unlike_runs(report)
    yield from _filters(report)
    yield from _unscored(report)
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
    if report.answered:
        yield from _unequal_coverage(report)
    yield from _small_sample(report)


def _unlike_runs(report: Analysis) -> Iterator[str]:
    def scorer(run: dict[str, Any]) -> str:
        return run["judge"] or f"rules v{run['scoring_version']}"

    read = [run for run in report.runs if run["reader"]]
    if len(readers := sorted({model_name(run["reader"]["name"]) for run in read})) > 1:
        yield f"These runs had different readers ({listed(readers)}), so a gap may be the reader's doing."
    if len(scorers := sorted(set(map(scorer, read)))) > 1:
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
    if report.questions["confidence"].isna().all():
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
        conversations
        and comb(len(report.systems) - len(report.ceilings), 2) * 2 / 2**conversations >= _CHANCE
    ):
        yield f"{conversations} conversations are too few to show a clear lead among this many systems."
