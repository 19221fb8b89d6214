"""Tables that summarise per-question rows."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from memlab.errors import InputError
from memlab.eval.metrics import auroc
from memlab.eval.rows import QUESTION_KEY, question_scores, with_check, with_gate
from memlab.eval.statistics import holm, interval, paired_test

WITH_INTERVALS = ("accuracy", "f1", "hallucination_rate", "evidence_recall", "recall@10")
TESTED = ("accuracy", "hallucination_rate", "evidence_recall", "recall@10")
_MEANS = ["context_tokens", "prompt_tokens", "completion_tokens", "history_tokens", "fitted_share"]


def summarise(rows: pd.DataFrame, by: Sequence[str] = ("system",)) -> pd.DataFrame:
    """Every metric for each group. `n` scored + `skipped` + `failed` = `total`."""
    scores = question_scores(rows)
    metrics = list(scores.select_dtypes(float))
    records = []
    for key, group in rows.groupby(list(by), sort=False):
        scored, status = group[group["status"] == "scored"], group["status"]
        own = scores.loc[scored.index]
        record: dict[Any, Any] = dict(zip(by, key, strict=True)) | {"n": len(scored), "total": len(group)}
        record |= {name: int((status == name).sum()) for name in ("skipped", "failed")}
        record |= own[metrics].mean().to_dict() | scored[_MEANS].mean().to_dict()
        for stage in ("recall", "first_token", "answer"):
            record |= {f"{stage}_p{p}_ms": scored[f"{stage}_ms"].quantile(p / 100) for p in (50, 95)}
        for metric in WITH_INTERVALS:
            found = interval(own[metric], own["cluster"])
            record |= {f"{metric}_low": found.low, f"{metric}_high": found.high}
        records.append(record)
    return pd.DataFrame(records)


def paired_tests(rows: pd.DataFrame, reference: str) -> pd.DataFrame:
    """`reference` minus each other system. `p_holm` is corrected for all the tests in the table."""
    scores = question_scores(rows)
    records = []
    for system in scores["system"].unique():
        pairs = paired(scores[scores["system"] == reference], scores[scores["system"] == system])
        for metric in TESTED if system != reference else ():
            test = paired_test(pairs[metric], pairs[f"{metric}_other"], pairs["cluster"])
            if test.n:
                records.append({"system": reference, "versus": system, "metric": metric} | asdict(test))
    columns = ["system", "versus", "metric", "n", "difference", "low", "high", "higher", "lower", "unit", "p"]
    tests = pd.DataFrame(records, columns=columns)
    return tests.assign(p_holm=holm(tests["p"]))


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


def sweep(rows: pd.DataFrame, knob: str) -> pd.DataFrame:
    """Each system's answers at each threshold of the "gate" or the "check", with the other as it was run.

    A gate's sweep starts above the support of the last question that it withheld in the run.
    """
    if knob not in ("gate", "check"):
        raise InputError(f'the knob to sweep is "gate" or "check", not {knob!r}')
    signal, apply = ("support", with_gate) if knob == "gate" else ("grounding", with_check)
    metrics = ["accuracy", "hallucination_rate", "abstention_rate", "gated_answerable", "evidence_recall"]
    records = []
    for system, group in rows.groupby("system", sort=False):
        withheld = group["support"][group["gated"]].max() if knob == "gate" else np.nan
        for threshold in np.linspace(0, 1, 21):
            if group[signal].notna().any() and not threshold <= withheld:
                means = question_scores(apply(group, threshold))[metrics].mean()
                records.append((system, knob, float(threshold), *means))
    return pd.DataFrame(records, columns=["system", "knob", "threshold", *metrics])


def ablation(rows: pd.DataFrame, knobs: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """Each system with the gate and the answer check off and on, at the thresholds in its `knobs`.

    A gate that withheld questions in the run cannot be turned off afterwards, so that variant is absent.
    """
    variants = []
    for system, group in rows.groupby("system", sort=False):
        own = knobs[str(system)]
        gates = {"on": group} if group["gated"].any() else {"off": group}
        if "off" in gates and group["support"].notna().any():
            gates["on"] = with_gate(group, own["gate_threshold"])
        for gate, gated in gates.items():
            for check, threshold in (("off", 0), ("on", own["answer_threshold"])):
                variants.append(with_check(gated, threshold).assign(gate=gate, check=check))
    return summarise(pd.concat(variants, ignore_index=True), ("system", "gate", "check"))
