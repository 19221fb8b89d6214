"""The regression gate: one system's scores against a committed baseline, question by question."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Self
from xml.etree.ElementTree import Element, SubElement, tostring

import pandas as pd
from pydantic import BaseModel, Field, model_validator

from memlab.errors import InputError
from memlab.eval.markup import counted, markdown_table, markdown_text, printable, text_table
from memlab.eval.report import Report
from memlab.eval.report.columns import cells
from memlab.eval.rows import question_scores
from memlab.eval.statistics import ROUNDING, paired_test
from memlab.paths import replacing
from memlab.validation import validated

# How far a mean may worsen. A baseline file holds its own copy, which users edit.
TOLERANCES = {
    "mrr": 0.015,
    "ndcg@10": 0.015,
    "recall@5": 0.02,
    "recall@10": 0.02,
    "evidence_recall": 0.02,
    "context_tokens": 0.1,  # A share of the baseline's mean, because it has no fixed scale.
    "accuracy": 0.05,
    "hallucination_rate": 0.05,
}
_LOWER_IS_BETTER = ("hallucination_rate", "context_tokens")
_LISTED = 20
# What tells the files that a check wrote from others of the same name.
SIGNATURES = {"summary.md": "# memlab check", "junit.xml": 'name="memlab check"'}


class _BaselineData(BaseModel):
    name: str
    checksum: str


class Baseline(BaseModel):
    """Each of `questions` has a score for each of `metrics`."""

    tolerances: dict[str, Annotated[float, Field(strict=True, ge=0, le=1)]] = Field(min_length=1)
    dataset: _BaselineData
    reader: str
    metrics: list[str]
    questions: dict[str, list[float | None]]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := self.tolerances.keys() - TOLERANCES.keys():
            raise ValueError(f"has a tolerance for {unknown.pop()!r}; choose from {', '.join(TOLERANCES)}")
        if any(len(scores) != len(self.metrics) for scores in self.questions.values()):
            raise ValueError("has a question that lacks a score for one of its metrics")
        return self


@dataclass(frozen=True, eq=False)
class CheckResult:
    """`metrics` has a row for each gated metric, `worse` one for each question and metric that fell."""

    metrics: pd.DataFrame
    worse: pd.DataFrame

    @property
    def passed(self) -> bool:
        return not self.metrics["regressed"].any()

    def __str__(self) -> str:
        # On a pass, small shifts between questions are noise; the Markdown summary lists them all the same.
        blocks = self._blocks(text_table, with_falls=not self.passed)
        return printable("\n\n".join([*blocks, self._headline()]))

    def markdown(self) -> str:
        blocks = self._blocks(markdown_table, with_falls=len(self.worse) > 0)
        return "\n\n".join([SIGNATURES["summary.md"], markdown_text(self._headline()), *blocks]) + "\n"

    def junit(self) -> bytes:
        counts = {
            "tests": str(len(self.metrics)),
            "failures": str(self.metrics["regressed"].sum()),
            "errors": "0",
        }
        root = Element("testsuites", counts)
        suite = SubElement(root, "testsuite", counts, name="memlab check")
        for row in self.metrics.to_dict("records"):
            case = SubElement(suite, "testcase", classname="memlab.check", name=row["metric"])
            if row["regressed"]:
                message = (
                    f"{row['baseline']:.4f} to {row['current']:.4f}; the tolerance is {row['tolerance']:g}"
                )
                worse = self.worse[self.worse["metric"] == row["metric"]]
                lines = (f"{one.id}: {one.baseline:.3f} to {one.current:.3f}" for one in worse.itertuples())
                SubElement(case, "failure", message=message).text = printable("\n".join(lines))
        return tostring(root, encoding="utf-8", xml_declaration=True)

    def _headline(self) -> str:
        regressed = self.metrics["metric"][self.metrics["regressed"]]
        return "Passed." if self.passed else f"FAILED: {', '.join(regressed)} worsened beyond the tolerance."

    def _blocks(self, laid_out: Callable[[pd.DataFrame], str], with_falls: bool) -> list[str]:
        means = ["metric", "baseline", "current"]
        test = ["difference", "low", "high", "tolerance", "higher", "lower", "p", "regressed"]
        table = laid_out(cells(self.metrics, [*means, *test]))
        if not with_falls:
            return [table]
        worst = self.worse.drop_duplicates("id")
        questions = worst["question"].map(lambda text: " ".join(text.split())[:60], na_action="ignore")
        falls = cells(worst.assign(question=questions).head(_LISTED), ["id", *means, "question"])
        count = f"{counted(len(worst), 'question')} got worse on some metric; the largest falls are listed."
        return [table, laid_out(falls), count]


def read_baseline(path: str | Path) -> Baseline:
    try:
        return validated(
            Baseline, json.loads(Path(path).read_text(encoding="utf-8-sig")), f"the baseline {path}"
        )
    except FileNotFoundError:
        raise InputError(
            f"{path}: there is no baseline yet; to write one, run the same command with --update"
        ) from None
    except (json.JSONDecodeError, UnicodeError) as error:
        raise InputError(f"{path} is not a memlab baseline: {error}") from error


def write_baseline(report: Report, path: str | Path, system: str = "tiered") -> None:
    """Ids and scores only, a question a line so that a diff is readable. A file's own tolerances are kept."""
    scores = _scores(report, system)[list(TOLERANCES)].dropna(axis="columns", how="all")
    if set(scores) <= {"context_tokens"}:
        raise InputError(
            "there is nothing to gate on: the questions have no labelled evidence, and no reader ran"
        )
    tolerances = {name: TOLERANCES[name] for name in scores.columns}
    if Path(path).exists():
        previous = read_baseline(path)
        edited = {name: previous.tolerances.get(name) for name in previous.metrics if name in tolerances}
        tolerances = {name: value for name, value in (tolerances | edited).items() if value is not None}
    head = {
        "dataset": {name: report.manifest["dataset"][name] for name in ("name", "checksum")},
        "reader": _reader(report),
        "tolerances": tolerances,
        "means": scores.mean().round(4).to_dict(),
        "metrics": list(scores),
    }
    fields = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in head.items()]
    lines = [
        f"{json.dumps(key)}: {row.to_json(orient='records', double_precision=4)}"
        for key, row in scores.iterrows()
    ]
    fields.append('"questions": {\n' + ",\n".join(lines) + "\n}")
    with replacing(Path(path)) as scratch:
        scratch.write_text("{\n" + ",\n".join(fields) + "\n}\n", encoding="utf-8")


def check(report: Report, path: str | Path, system: str = "tiered") -> CheckResult:
    """A metric regresses when its mean worsens by more than its tolerance. The paired test is shown beside
    that and decides nothing: on a small set it would let a real loss through."""
    baseline, now = read_baseline(path), _scores(report, system)
    before = pd.DataFrame.from_dict(baseline.questions, orient="index", columns=baseline.metrics, dtype=float)
    data = report.manifest["dataset"]
    if baseline.dataset.checksum != data["checksum"] or set(before.index) != set(now.index):
        raise InputError(
            f"{path} is for different data ({baseline.dataset.name}, {len(before)} questions) than "
            f"this run ({data['name']}, {len(now)}); use the same data, or accept the change with --update"
        )
    if baseline.reader != _reader(report):
        raise InputError(
            f"{path} was made with the reader {baseline.reader}, and this run with {_reader(report)}"
        )
    metrics, falls = [], []
    for name, tolerance in baseline.tolerances.items():
        pairs = now[["cluster", "question"]].assign(baseline=before.get(name), current=now[name].round(4))
        # A cut reply has no score. If it had one before, leaving it out would let the loss pass.
        pairs.loc[now["cut"] & pairs["current"].isna(), "current"] = float(name in _LOWER_IS_BETTER)
        pairs = pairs.dropna(subset=["baseline", "current"])
        if pairs.empty:
            raise InputError(f"{path} gates on {name}, which it or this run does not measure")
        row, fell = _change(name, pairs, tolerance)
        metrics.append(row)
        falls.append(fell)
    worse = pd.concat(falls).sort_values("fall", ascending=False, kind="stable")
    return CheckResult(pd.DataFrame(metrics), worse.rename_axis("id").reset_index())


def _change(name: str, pairs: pd.DataFrame, tolerance: float) -> tuple[dict[Any, Any], pd.DataFrame]:
    """One metric's row of the result, and the questions on which it fell."""
    scores, sign, scale = pairs[["baseline", "current"]], -1 if name in _LOWER_IS_BETTER else 1, 1.0
    if name == "context_tokens":
        scale = max(1, scores.max().max())  # The test, and the list of falls, take scores from 0 to 1.
        tolerance *= pairs["baseline"].mean()
    test = asdict(paired_test(pairs["current"] / scale, pairs["baseline"] / scale, pairs["cluster"]))
    test |= {part: test[part] * scale for part in ("difference", "low", "high")}
    regressed = -sign * test["difference"] > tolerance + ROUNDING
    fall = sign * (pairs["baseline"] - pairs["current"]) / scale
    # Contexts vary a little in length with any change, which is worth listing only if the mean fails.
    listed = (fall > ROUNDING) & (name != "context_tokens" or regressed)
    means = {column: scores[column].mean() for column in ("baseline", "current")}
    row = dict(metric=name, **means, **test, tolerance=tolerance, regressed=regressed)
    return row, pairs.drop(columns="cluster").assign(metric=name, fall=fall)[listed]


def _scores(report: Report, system: str) -> pd.DataFrame:
    if len(report.runs) > 1:
        raise InputError("the gate takes one run, not a joined report")
    rows = report.rows_of(system)
    if unscored := int((rows["status"] != "scored").sum()):
        raise InputError(f"{unscored} questions of {system} were not scored; finish the run first")
    scores = question_scores(rows).assign(
        question=rows["question"],
        context_tokens=rows["context_tokens"],
        cut=rows["truncated"].eq(True).fillna(False),
    )
    return scores.set_index(scores["conversation"] + "/" + scores["question_id"])


def _reader(report: Report) -> str:
    return (report.manifest["reader"] or {"name": "none"})["name"]
