"""What a comparison on one data set found, in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from memlab.eval.markup import counted, listed, share
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.caveats import caveats
from memlab.eval.report.columns import p_statement, points
from memlab.eval.report.tables import AT_HALF
from memlab.eval.statistics import CHANCE, ROUNDING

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
    if scored.empty:
        cause = "no scored question has a gold answer or labelled evidence"
        if not report.summary["n"].any():
            cause = "no question was scored"
        elif not any(run["reader"] for run in report.runs):
            cause = "no question has labelled evidence"
        return Verdict(f"There is no verdict: {cause}.", [], caveats(report))
    best = (scored if contenders.empty else contenders).index[0]
    findings = [
        *_lead(report, contenders),
        *_reason(report, contenders),
        *_hallucination(report, contenders),
        *_ceilings(report, scored, best),
    ]
    headline = _headline(report, contenders if len(contenders) else scored.head(1))
    return Verdict(headline, findings, caveats(report))


def _gap(report: Analysis, metric: str, system: str, versus: str) -> _Gap | None:
    tests = report.pairwise[report.pairwise["metric"] == metric]
    for pair, sign in (((system, versus), 1), ((versus, system), -1)):
        for _, test in tests[(tests["system"] == pair[0]) & (tests["versus"] == pair[1])].iterrows():
            low, high = sorted([sign * test["low"], sign * test["high"]])
            p, clear = p_statement(test["p_holm"], test["at_floor"]), test["p_holm"] < CHANCE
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
