"""Tables that summarise per-question rows."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.metrics import auroc
from memlab.eval.rows import QUESTION_KEY, question_scores
from memlab.eval.statistics import (
    ROUNDING,
    Interval,
    PairedTest,
    errors_at_coverage,
    holm,
    interval,
    paired_test,
)

AT_HALF = "hallucination_at_half"
ANSWER_METRICS = ["accuracy", "hallucination_rate", AT_HALF]
TESTED = (*ANSWER_METRICS, "evidence_recall", "recall@10")
_WITH_INTERVALS = ("accuracy", "f1", "hallucination_rate", "evidence_recall", "all_evidence", "recall@10")
_MEANS = ["context_tokens", "prompt_tokens", "completion_tokens", "history_tokens", "fitted_share"]
_COVERAGES = np.arange(1, 21) / 20


def summarise(rows: pd.DataFrame, by: Sequence[str] = ("system",)) -> pd.DataFrame:
    """Every metric for each group. `n` scored + `skipped` + `failed` = `total`.

    A metric with an interval also has `METRIC_n`: the questions that it rests on.
    """
    scores = _scores(rows)
    metrics = list(scores.select_dtypes(float).columns.drop(["wrong", "confidence"]))
    records = []
    for key, group in rows.groupby(list(by), sort=False):
        scored, status = group[group["status"] == "scored"], group["status"]
        own = scores.loc[scored.index]
        record: dict[Any, Any] = dict(zip(by, key, strict=True)) | {"n": len(scored), "total": len(group)}
        record |= {name: int((status == name).sum()) for name in ("skipped", "failed")}
        record |= own[metrics].mean().to_dict() | scored[_MEANS].mean().to_dict()
        for stage in ("recall", "first_token", "answer"):
            record |= {f"{stage}_p{p}_ms": scored[f"{stage}_ms"].quantile(p / 100) for p in (50, 95)}
        for metric in _WITH_INTERVALS:
            record |= _columns(metric, interval(own[metric], own["cluster"]), own[metric].count())
        # A system that answers under half would be wrong this often at half even if all it added were right.
        least = 2 * record["hallucination_rate"] if record["coverage"] < 0.5 - ROUNDING else np.nan
        records.append(record | _at_coverage(own, 0.5, AT_HALF) | {f"{AT_HALF}_least": least})
    return pd.DataFrame(records)


def coverage_curves(rows: pd.DataFrame) -> pd.DataFrame:
    """The share of wrong answers among each system's surest ones, up to all the answers that it gave."""
    name, records = "hallucination_at_coverage", []
    for system, own in _scores(rows).groupby("system", sort=False):
        most = own["coverage"].mean()
        for coverage in [*_COVERAGES[most > _COVERAGES], most] if most > 0 else ():
            records.append({"system": system, "coverage": coverage} | _at_coverage(own, coverage, name))
    table = pd.DataFrame(
        records, columns=["system", "coverage", name, f"{name}_low", f"{name}_high", f"{name}_n"]
    )
    return table.dropna(subset=name).reset_index(drop=True)


def paired_tests(rows: pd.DataFrame, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
    """The first system of each pair minus the second, on the questions that both were scored on."""
    scores, records = _scores(rows), []
    for system, versus in pairs:
        both = paired(scores[scores["system"] == system], scores[scores["system"] == versus])
        both = both.assign(**{AT_HALF + side: _half_scores(both, side) for side in ("", "_other")})
        for metric in TESTED:
            test = paired_test(both[metric], both[f"{metric}_other"], both["cluster"])
            if test.n:
                # Linearised scores are not a question's own result, so none of them is a win or a loss.
                counts = {"higher": None, "lower": None} if metric == AT_HALF else {}
                records.append({"system": system, "versus": versus, "metric": metric} | asdict(test) | counts)
    columns = ["system", "versus", "metric", *(field.name for field in fields(PairedTest))]
    return pd.DataFrame(records, columns=columns).astype({"higher": "Int64", "lower": "Int64"})


def corrected_by_metric(tests: pd.DataFrame, ceilings: Collection[str]) -> pd.DataFrame:
    """With Holm's correction over each metric's pairs, since the best system is chosen from all of them.

    A ceiling cannot be chosen, so the pairs that hold one are a family of their own.
    """
    with_ceiling = tests["system"].isin(ceilings) | tests["versus"].isin(ceilings)
    return tests.assign(p_holm=tests["p"].groupby([tests["metric"], with_ceiling]).transform(holm))


def paired(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The questions that both tables have, with the second's columns suffixed `_other`."""
    return first.merge(second, on=QUESTION_KEY, suffixes=("", "_other"))


def disagreements(pairs: pd.DataFrame) -> pd.DataFrame:
    """The `paired` questions whose outcome or evidence recall differs."""
    pairs = pairs[(pairs["status"] == "scored") & (pairs["status_other"] == "scored")]
    if pairs.empty:
        raise InputError("the two have no scored question under the same system label in common")
    differs = pd.Series(False, pairs.index)
    for name in ("outcome", "evidence_recall"):
        ours, theirs = pairs[name], pairs[f"{name}_other"]
        differs |= ours.notna() & theirs.notna() & (ours != theirs)
    both = [name + suffix for name in ("outcome", "reply", "evidence_recall") for suffix in ("", "_other")]
    shown = ["system", "conversation", "question_id", "question", "answers", *both]
    return pairs.loc[differs, shown].reset_index(drop=True)


def support_auroc(rows: pd.DataFrame) -> pd.DataFrame:
    """How well `support` tells answerable from unanswerable questions, overall and in each language."""
    rows = rows[rows["support"].notna()]
    records = []
    for (system, language), group in pd.concat([rows.assign(language="all"), rows]).groupby(
        ["system", "language"], sort=False
    ):
        yes, no = group["support"][group["answerable"]], group["support"][~group["answerable"]]
        records.append((system, language, len(yes), len(no), auroc(yes, no)))
    return pd.DataFrame(records, columns=["system", "language", "answerable", "unanswerable", "auroc"])


def _scores(rows: pd.DataFrame) -> pd.DataFrame:
    """`question_scores`, with what coverage is worked out from. `wrong` is NaN for an abstention."""
    scores = question_scores(rows)
    coverage = 1 - scores["abstention_rate"]
    return scores.assign(
        coverage=coverage,
        wrong=scores["hallucination_rate"].where(coverage == 1),
        confidence=rows.loc[scores.index, "confidence"],
    )


def _at_coverage(scores: pd.DataFrame, coverage: float, name: str) -> dict[str, float]:
    asked = scores[scores["coverage"].notna()]
    errors, kept = errors_at_coverage(asked["wrong"], asked["confidence"], coverage), coverage * len(asked)
    found = interval(errors, asked["cluster"], most=kept)
    return _columns(name, found, 0 if np.isnan(found.mean) else int(kept + 0.5))


def _half_scores(pairs: pd.DataFrame, side: str) -> pd.Series:
    asked = pairs.dropna(subset=["coverage", "coverage_other"])
    return pd.Series(errors_at_coverage(asked[f"wrong{side}"], asked[f"confidence{side}"], 0.5), asked.index)


def _columns(name: str, found: Interval, n: int) -> dict[str, float]:
    return {name: found.mean, f"{name}_low": found.low, f"{name}_high": found.high, f"{name}_n": n}
