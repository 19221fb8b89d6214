"""The result of a comparison: its analysis, with its verdict, its display and its files."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from memlab.eval.cache import digest
from memlab.eval.report import files, rendering
from memlab.eval.report.analysis import Analysis, Record
from memlab.eval.report.verdict import verdict
from memlab.eval.rows import TEXT_COLUMNS


@dataclass(frozen=True, eq=False, repr=False)
class Report(Analysis):
    """A report that is `derived` from other runs may be saved over itself, but over no other run."""

    derived: bool = False

    @property
    def verdict(self) -> str:
        """Who is best, by how much, whether that could be chance, and the caveats; for each data set."""
        return "\n\n".join(str(verdict(part)) for part in self.parts)

    def save(self, folder: str | Path, text: bool = True) -> Path:
        """Write the run's files. Without `text`, they hold ids and scores only, and are fit to publish."""
        folder, kept = Path(folder).expanduser(), self._kept(text)
        rows = self.save_rows(folder, text)  # First, so that a fault in drawing loses nothing.
        files.write_run(folder, self.manifest, rows | rendering.documents(kept))
        return folder

    def save_rows(self, folder: str | Path, text: bool = True) -> dict[str, bytes]:
        """Write only what `load` needs, and return those files."""
        folder, rows = Path(folder).expanduser(), self._kept(text).rows
        files.check_folder(
            folder, bool(rows["question"].notna().any()), self.manifest if self.derived else None
        )
        written = files.row_files(rows, self.cost_records, self.curve_records)
        files.write_run(folder, self.manifest, written)
        return written

    @classmethod
    def load(cls, folder: str | Path) -> "Report":
        return cls(*files.read_run(Path(folder).expanduser()), derived=True)

    @classmethod
    def join(cls, reports: dict[str, "Report"]) -> "Report":
        """One report of named runs. Each system's label gains its run's name; only equal data is paired."""
        if len(reports) == 1:
            return next(iter(reports.values()))
        rows, costs, curves, runs = [], [], [], []
        systems: dict[str, Record] = {}
        names: dict[str, str] = {}  # A file may be called differently on each machine.
        for name, report in reports.items():
            labels = {label: f"{label} ({name})" for label in report.systems}
            data = {}
            for label, run in report.run_of.items():
                checksum = run["dataset"]["checksum"]
                data[label] = names.setdefault(checksum, f"{run['dataset']['name']}@{checksum[:8]}")
            own = report.rows["system"]
            rows.append(report.rows.assign(system=own.map(labels), dataset=own.map(data)))
            systems |= {labels[label]: system for label, system in report.systems.items()}
            costs += [record | {"system": labels[record["system"]]} for record in report.cost_records]
            # Version 0.1.0 drew a curve for full-context even in runs without it.
            own_curves = (record for record in report.curve_records if record["system"] in labels)
            curves += [record | {"system": labels[record["system"]]} for record in own_curves]
            joined = "runs" in report.manifest
            runs += [run | {"name": f"{run['name']}, {name}" if joined else name} for run in report.runs]
        manifest = {"run": digest([run["run"] for run in runs])[:12], "systems": systems, "runs": runs}
        return cls(pd.concat(rows, ignore_index=True), manifest, costs, curves, derived=True)

    def __repr__(self) -> str:
        return rendering.text(self)

    def _repr_html_(self) -> str:
        return rendering.fragment(self)

    def _kept(self, text: bool) -> "Report":
        return self if text else replace(self, rows=self.rows.assign(**dict.fromkeys(TEXT_COLUMNS)))
