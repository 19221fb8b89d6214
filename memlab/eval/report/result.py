"""The result of a comparison: its rows, the tables that follow from them, and its files."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from memlab.errors import InputError
from memlab.eval.cache import digest
from memlab.eval.costs import COST_COLUMNS
from memlab.eval.report import documents, tables
from memlab.eval.report.files import read_run, write_run
from memlab.eval.rows import QUESTION_KEY, TEXT_COLUMNS, failure_causes, scored_again, with_check, with_gate
from memlab.eval.scoring import SCORING_VERSION

Records = list[dict[str, Any]]
_SHOWN = ["question", "answers", "reply", "outcome", "evidence_recall", "support", "grounding"]


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """`rows` holds `questions`, and also the rows of each hardware profile's variant of a system."""

    rows: pd.DataFrame
    manifest: dict[str, Any]
    cost_records: Records = field(default_factory=list)
    curve_records: Records = field(default_factory=list)

    @cached_property
    def questions(self) -> pd.DataFrame:
        """One row per system and question."""
        return self.rows[self.rows["profile"] == ""].reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per system. What was not measured is NaN."""
        costs = pd.DataFrame(self.cost_records, columns=COST_COLUMNS)
        measured = costs[costs["basis"] == "measured"].set_index("system")
        summary = tables.summarise(self.questions)
        memory = {
            name: summary["system"].map(measured[name]).astype(float) for name in ("peak_rss_mib", "vram_mib")
        }
        return summary.assign(**memory, memory_basis=summary["system"].map(measured["basis"]))

    @cached_property
    def hardware(self) -> pd.DataFrame:
        """Systems by profiles. `basis` and `model` say where a row's latency and memory come from; its
        accuracy is always measured, with the run's reader and that profile's knobs."""
        quality = tables.summarise(self.rows, ("system", "profile")).rename(columns={"profile": "knobs"})
        quality = quality[["system", "knobs", "accuracy", "hallucination_rate", "evidence_recall"]]
        return (
            pd.DataFrame(self.cost_records, columns=COST_COLUMNS, dtype=object).merge(quality).infer_objects()
        )

    @property
    def curves(self) -> pd.DataFrame:
        """Projected latency and VRAM against the length of the history, on each profile."""
        return pd.DataFrame(self.curve_records)

    @property
    def runs(self) -> Records:
        """The manifest of each run that this report holds."""
        return self.manifest.get("runs", [self.manifest])

    def rows_of(self, label: str) -> pd.DataFrame:
        return self.questions[self.questions["system"] == self._system(label)]

    def by(self, *columns: str) -> pd.DataFrame:
        """The summary for each value of columns such as "language" and "category"."""
        if unknown := set(columns) - set(self.questions):
            raise InputError(f"the rows have no column {unknown.pop()!r}")
        return tables.summarise(self.questions, ("system", *columns))

    def tests(self, reference: str | None = None) -> pd.DataFrame:
        """Paired tests of one system, by default the first tiered one, against each of the others."""
        return tables.paired_tests(self.questions, self._system(reference))

    def auroc(self) -> pd.DataFrame:
        """How well each system's `support` tells answerable questions from the others, by language."""
        return tables.support_auroc(self.questions)

    def sweep(self, knob: str = "gate") -> pd.DataFrame:
        """Accuracy and hallucination rate at each threshold of the "gate" or the answer "check"."""
        return tables.sweep(self.questions, knob)

    def ablation(self) -> pd.DataFrame:
        """Each system with the answer check off and on; and the gate too, where the run had it off."""
        return tables.ablation(
            self.questions, {name: one["knobs"] for name, one in self.manifest["systems"].items()}
        )

    def rescore(
        self, gate: bool | float | None = None, check: bool | float | None = None, systems: Iterable[str] = ()
    ) -> "Report":
        """This run as other thresholds would have made it, with no reader.

        `gate` and `check` are a threshold, True for the config's, False for off, or None for no change.
        They apply to `systems`, or to all. With neither, the saved replies are scored again by today's rules.
        """
        chosen = list(map(self._system, [systems] if isinstance(systems, str) else systems))
        if gate is None and check is None:
            rules = {"scoring_version": SCORING_VERSION, "judge": None}
            joined = "runs" in self.manifest
            changes = {"runs": [run | rules for run in self.runs]} if joined else rules
            return self._revised(scored_again(self.rows), {"scoring_version": SCORING_VERSION}, changes)
        parts = []
        for name, part in self.rows.groupby("system", sort=False):
            knobs = self.manifest["systems"][name]["knobs"]
            if gate is not None and (name in chosen or not chosen):
                part = with_gate(part, knobs["gate_threshold"] if gate is True else float(gate))
            if check is not None and (name in chosen or not chosen):
                part = with_check(part, knobs["answer_threshold"] if check is True else float(check))
            parts.append(part)
        return self._revised(
            pd.concat(parts).sort_index(), {"gate": gate, "check": check, "systems": chosen}, {}
        )

    def failures(self, system: str | None = None) -> pd.DataFrame:
        """The missed questions, each with its `cause`: not retrieved, lost in packing, gated or misread."""
        rows = self.rows_of(system) if system else self.questions
        causes = failure_causes(rows)
        return rows.assign(cause=causes).loc[
            causes.index, ["system", "cause", *QUESTION_KEY[1:], "category", *_SHOWN]
        ]

    def diff(self, other: "Report | str", system: str | None = None) -> pd.DataFrame:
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

    def save(self, folder: str | Path, text: bool = True) -> Path:
        """Write the run's files. Without `text`, rows hold ids and scores only, and are fit to publish."""
        folder = Path(folder).expanduser()
        write_run(
            self if text else replace(self, rows=self.rows.assign(**dict.fromkeys(TEXT_COLUMNS))), folder
        )
        return folder

    @classmethod
    def load(cls, folder: str | Path) -> "Report":
        return cls(*read_run(Path(folder).expanduser()))

    @classmethod
    def join(cls, reports: dict[str, "Report"]) -> "Report":
        """One report of named runs. Each system's label gains its run's name; only equal data is paired."""
        if len(reports) == 1:
            return next(iter(reports.values()))
        rows, costs, runs = [], [], []
        systems: dict[str, Any] = {}
        for name, report in reports.items():
            labels = {label: f"{label} ({name})" for label in report.manifest["systems"]}
            data = "@" + digest([run["dataset"]["checksum"] for run in report.runs])[:8]
            rows.append(
                report.rows.assign(
                    system=report.rows["system"].map(labels), dataset=report.rows["dataset"] + data
                )
            )
            systems |= {labels[label]: system for label, system in report.manifest["systems"].items()}
            costs += [record | {"system": labels[record["system"]]} for record in report.cost_records]
            runs += [{"name": name} | run for run in report.runs]
        manifest = {"run": digest([run["run"] for run in runs])[:12], "systems": systems, "runs": runs}
        return cls(
            pd.concat(rows, ignore_index=True), manifest, costs, next(iter(reports.values())).curve_records
        )

    def __repr__(self) -> str:
        return documents.text(self)

    def _repr_html_(self) -> str:
        return documents.html(self, documents.figures(self, ["comparison"]), whole_page=False)

    def _system(self, label: str | None) -> str:
        systems = self.manifest["systems"]
        if label is None:
            return next((name for name, one in systems.items() if one["kind"] == "tiered"), list(systems)[-1])
        if label not in systems:
            raise InputError(f"this run has no system {label!r}; it has: {', '.join(systems)}")
        return label

    def _revised(self, rows: pd.DataFrame, step: dict[str, Any], changes: dict[str, Any]) -> "Report":
        history = {
            "run": digest(self.manifest["run"], step)[:12],
            "rescored": [*self.manifest.get("rescored", []), step],
        }
        return replace(self, rows=rows, manifest=self.manifest | changes | history)
