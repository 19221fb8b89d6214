"""A comparison's rows, and the tables that follow from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Any, Self

import pandas as pd

from memlab.errors import InputError
from memlab.eval.cache import digest
from memlab.eval.costs import COST_COLUMNS, CURVE_COLUMNS
from memlab.eval.report import rescoring, tables
from memlab.eval.report.misses import failure_causes
from memlab.eval.rows import QUESTION_KEY
from memlab.eval.scoring import SCORING_VERSION
from memlab.eval.statistics import holm

Record = dict[str, Any]
_OF_A_MISS = [
    *("question", "answers", "reply", "outcome", "evidence_recall", "support", "grounding", "confidence"),
    "context",
]


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """`rows` holds `questions`. In a run of version 0.1.0 it also has each hardware profile's variants."""

    rows: pd.DataFrame
    manifest: Record
    cost_records: list[Record] = field(default_factory=list)
    curve_records: list[Record] = field(default_factory=list)

    @cached_property
    def questions(self) -> pd.DataFrame:
        """One row per system and question."""
        return self.rows[self.rows["profile"] == ""].reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per system. What was not measured is NaN."""
        costs = pd.DataFrame(self.cost_records, columns=COST_COLUMNS)
        measured = costs[costs["basis"] == "measured"].set_index("system")
        summary = self.by()
        memory = {
            name: summary["system"].map(measured[name]).astype(float) for name in ("peak_rss_mib", "vram_mib")
        }
        return self._plottable(
            summary.assign(**memory, memory_basis=summary["system"].map(measured["basis"]))
        )

    @cached_property
    def hardware(self) -> pd.DataFrame:
        """Systems by profiles. `basis` and `model` say where a row's latency and memory come from; its
        accuracy is always measured, with `reader` and that profile's knobs."""
        quality = tables.summarise(self.rows, ("system", "profile")).rename(columns={"profile": "knobs"})
        shown = ["system", "knobs", *tables.ANSWER_METRICS, f"{tables.AT_HALF}_least", "evidence_recall"]
        costs = pd.DataFrame(self.cost_records, columns=COST_COLUMNS, dtype=object).merge(quality[shown])
        readers = costs["system"].map(lambda label: (self.run_of[label]["reader"] or {}).get("name"))
        return _untimed_unless_fitting(costs.assign(reader=readers).infer_objects())

    @property
    def curves(self) -> pd.DataFrame:
        """Projected latency and VRAM against the length of the history, on each profile."""
        curves = pd.DataFrame(self.curve_records, columns=CURVE_COLUMNS).astype({"latency_s": float})
        return self._plottable(_untimed_unless_fitting(curves))

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """Paired tests of every two systems on the same data, corrected for each metric's pairs."""
        if len(self.parts) > 1:
            return pd.concat([part.pairwise for part in self.parts], ignore_index=True)
        labels = sorted(self.systems, key=lambda label: self.systems[label]["kind"] != "tiered")
        tests = tables.paired_tests(self.questions, combinations(labels, 2))
        return tables.corrected_by_metric(tests, self.ceilings)

    @property
    def systems(self) -> dict[str, Record]:
        return self.manifest["systems"]

    @property
    def runs(self) -> list[Record]:
        """The manifest of each run that this report holds."""
        return self.manifest.get("runs", [self.manifest])

    @cached_property
    def run_of(self) -> dict[str, Record]:
        """The manifest of the run that each system is from."""
        return dict(zip(self.systems, (run for run in self.runs for _ in run["systems"]), strict=True))

    @cached_property
    def parts(self) -> list[Self]:
        """A report for each data set. Only a joined report can have several."""
        groups = self.rows.groupby("dataset", sort=False)["system"].unique()
        return [self._only(list(labels)) for labels in groups] if len(groups) > 1 else [self]

    @property
    def answered(self) -> bool:
        """Whether any reply was scored, and not retrieval alone."""
        return bool(self.questions["outcome"].notna().any())

    @property
    def main_metric(self) -> str:
        return "accuracy" if self.summary["accuracy"].notna().any() else "evidence_recall"

    @cached_property
    def ceilings(self) -> list[str]:
        """The systems that cannot lose, and so are no contenders: the oracle, and where only the evidence
        is scored, a context of the whole history."""
        kinds = self.summary["system"].map(lambda label: self.systems[label]["kind"])
        whole = (self.summary["fitted_share"] == 1) & (self.main_metric == "evidence_recall")
        return self.summary["system"][(kinds == "oracle") | whole].tolist()

    def display_name(self, label: str) -> str:
        return f"{label} (ceiling)" if label in self.ceilings else label

    def rows_of(self, label: str) -> pd.DataFrame:
        return self.questions[self.questions["system"] == self._system(label)]

    def by(self, *columns: str) -> pd.DataFrame:
        """The summary for each value of columns such as "language" and "category"."""
        if unknown := set(columns) - set(self.questions):
            raise InputError(f"the rows have no column {unknown.pop()!r}")
        data = ["dataset"] if len(self.parts) > 1 else []
        keys = list(dict.fromkeys(["system", *data, *columns]))
        return self._plottable(tables.summarise(self.questions, keys))

    def coverage(self) -> pd.DataFrame:
        """The share of wrong answers when each system keeps only its surest ones, at each coverage."""
        return self._plottable(tables.coverage_curves(self.questions))

    def tests(self, reference: str | None = None) -> pd.DataFrame:
        """Paired tests of one system, by default each data set's first tiered one, against the others.

        `p_holm` is corrected for all the tests in this table.
        """
        firsts = [self._system(reference)] if reference else [part._system(None) for part in self.parts]
        pairs = [(first, other) for first in firsts for other in self.systems if other != first]
        tests = tables.paired_tests(self.questions, pairs)
        return tests.assign(p_holm=holm(tests["p"]))

    def auroc(self) -> pd.DataFrame:
        """How well each system's `support` tells answerable questions from the others, by language."""
        return tables.support_auroc(self.questions)

    def sweep(self, knob: str = "gate") -> pd.DataFrame:
        """Accuracy and hallucination rate at each threshold of the "gate" or the answer "check"."""
        return self._plottable(rescoring.sweep(self.questions, knob))

    def ablation(self) -> pd.DataFrame:
        """Each system with the answer check off and on; and the gate too, where the run had it off."""
        return rescoring.ablation(self.questions, {name: one["knobs"] for name, one in self.systems.items()})

    def rescore(
        self, gate: bool | float | None = None, check: bool | float | None = None, systems: Iterable[str] = ()
    ) -> Self:
        """This run behind other filters, with no reader.

        `gate` and `check` are a threshold, True for the config's, False for off, or None for no change.
        They apply to `systems`, or to all. With neither, the saved replies are scored again by today's rules.
        """
        chosen = list(map(self._system, [systems] if isinstance(systems, str) else systems))
        if gate is None and check is None:
            rules = {"scoring_version": SCORING_VERSION, "judge": None}
            changes = {"runs": [run | rules for run in self.runs]} if "runs" in self.manifest else rules
            rows = rescoring.scored_again(self.rows)
            return self._revised(rows, {"scoring_version": SCORING_VERSION}, changes)
        parts = []
        for name, part in self.rows.groupby("system", sort=False):
            knobs = self.systems[str(name)]["knobs"]
            if gate is not None and (name in chosen or not chosen):
                part = rescoring.with_gate(part, knobs["gate_threshold"] if gate is True else float(gate))
            if check is not None and (name in chosen or not chosen):
                threshold = knobs["answer_threshold"] if check is True else float(check)
                part = rescoring.with_check(part, threshold)
            parts.append(part)
        step = {"gate": gate, "check": check, "systems": chosen}
        return self._revised(pd.concat(parts).sort_index(), step, {})

    def failures(self, system: str | None = None) -> pd.DataFrame:
        """The missed questions, each with its `cause`, such as "not retrieved" or "misread"."""
        rows = self.rows_of(system) if system else self.questions
        causes = failure_causes(rows)
        return rows.assign(cause=causes).loc[
            causes.index, ["system", "cause", *QUESTION_KEY[1:], "category", *_OF_A_MISS]
        ]

    def diff(self, other: "Analysis | str", system: str | None = None) -> pd.DataFrame:
        """The questions on which this run and another differ in outcome or evidence recall.

        `other` is a report, whose systems are matched by label, or the label of another system of this run.
        """
        if isinstance(other, str):
            pairs = tables.paired(self.rows_of(self._system(system)), self.rows_of(other))
        else:
            pairs = tables.paired(self.rows_of(system) if system else self.questions, other.questions)
            if pairs["system"].nunique() > 1 or pairs["system_other"].nunique() > 1:
                pairs = pairs[pairs["system"] == pairs["system_other"]]
        return tables.disagreements(pairs)

    def _system(self, label: str | None) -> str:
        if label is None:
            tiered = (name for name, one in self.systems.items() if one["kind"] == "tiered")
            return next(tiered, list(self.systems)[-1])
        if label not in self.systems:
            raise InputError(f"this run has no system {label!r}; it has: {', '.join(self.systems)}")
        return label

    def _only(self, labels: list[str]) -> Self:
        runs = [run for run in self.runs if any(self.run_of[label] is run for label in labels)]
        return replace(
            self,
            rows=self.rows[self.rows["system"].isin(labels)],
            manifest=self.manifest | {"systems": {one: self.systems[one] for one in labels}, "runs": runs},
            cost_records=[record for record in self.cost_records if record["system"] in labels],
            curve_records=[record for record in self.curve_records if record["system"] in labels],
        )

    def _plottable(self, table: pd.DataFrame) -> pd.DataFrame:
        """Plots colour a system by its place among all of the run's, whichever of them a table holds."""
        table.attrs["systems"] = list(self.systems)
        return table

    def _revised(self, rows: pd.DataFrame, step: Record, changes: Record) -> Self:
        history = {
            "run": digest(self.manifest["run"], step)[:12],
            "rescored": [*self.manifest.get("rescored", []), step],
        }
        return replace(self, rows=rows, manifest=self.manifest | changes | history)


def _untimed_unless_fitting(costs: pd.DataFrame) -> pd.DataFrame:
    """An estimate's times suppose that the model fits, so one that does not has none."""
    times = [name for name in costs if str(name).endswith(("_s", "_ms"))]
    return costs.assign(
        **{str(name): costs[name].astype(float).mask(costs["fits"].eq(False)) for name in times}
    )
