"""`reproduce`: test the claims of the five designs, and give each a verdict by rule."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from memlab.eval.answering import ReaderSource, open_reader
from memlab.eval.datasets import load_dataset
from memlab.eval.markup import csv_bytes, markdown_table, markdown_text
from memlab.eval.outputs import Outputs
from memlab.eval.provenance import describe_machine
from memlab.eval.reproduce.claims import ClaimFile, PublishedClaim, load_claims
from memlab.eval.reproduce.methods import PROJECTED, Inputs, Measured, UntestableError, methods
from memlab.eval.reproduce.verdicts import RULES, UNTESTED, chance, verdict
from memlab.eval.rows import Row

DESIGNS = ("funnel", "hybrid", "distill", "anchor", "typed")
COLUMNS = ["design", "claim", "claimed", "ours", "basis", "rule", "verdict", "p", "conditions"]
_TITLE = "# The five designs' claims"


def reproduce(
    claims: str | Path | Sequence[str | Path] = DESIGNS,
    dataset: Any = "bundled",
    reader: ReaderSource = None,
    *,
    sample: int | None = None,
    costly: bool = False,
    cache: bool = True,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """A row for each claim of the named designs or claim files, on the test split where there is one.

    `sample` replaces each experiment's number of questions. `costly` adds the experiments that are marked so.
    The files in `out` are written again after each claim.
    """
    files = list(map(load_claims, dict.fromkeys([claims] if isinstance(claims, str | Path) else claims)))
    total = sum(len(file.claim) for _, file in files)
    data = load_dataset(dataset)
    data = data.select("test" if "test" in data.splits else None)
    data.sample(sample)  # A bad size should fail before minutes of work.
    outputs = out and Outputs(out, {"claims.csv": ",".join(COLUMNS), "claims.md": _TITLE})
    rows: list[Row] = []
    with open_reader(reader) as model:
        inputs = Inputs(data, model, sample, cache)
        tested = ({"design": design} | row for design, file in files for row in _rows(file, inputs, costly))
        for row in tqdm(tested, "reproducing", total, unit="claim", delay=2, leave=False):
            rows.append(row)
            if outputs:
                so_far = pd.DataFrame(rows, columns=COLUMNS)
                outputs.write("claims.csv", csv_bytes(so_far))
                outputs.write("claims.md", _markdown(so_far, total, data.credit))
    return pd.DataFrame(rows, columns=COLUMNS)


def _rows(file: ClaimFile, inputs: Inputs, costly: bool) -> Iterator[Row]:
    @cache  # Several claims may read one experiment.
    def measure(name: str) -> Measured:
        experiment = file.experiment[name]
        if experiment.costly and not costly:
            raise UntestableError(f"{experiment.costly} Run it with --costly.")
        return methods()[experiment.method](inputs, **experiment.arguments)

    for claim in file.claim:
        if claim.rule == "best":
            claimed = f"{claim.arms[0]} is best"
        else:
            claimed = _values(claim.arms, claim.values, "x" if claim.relative else claim.unit)
        try:
            found = _tested(claim, measure(claim.experiment), file.experiment[claim.experiment].note)
        except UntestableError as error:
            found = {"ours": "", "basis": "", "verdict": UNTESTED, "conditions": str(error)}
        yield {"claim": claim.text, "claimed": claimed, "rule": claim.rule} | found


def _tested(claim: PublishedClaim, result: Measured, note: str) -> Row:
    ours = [result.mean(arm, claim.metric) * (100 if claim.unit == "%" else 1) for arm in claim.arms]
    return {
        "ours": _values(claim.arms, ours, claim.unit),
        "basis": "projected" if claim.metric in PROJECTED else "measured",
        "verdict": verdict(claim.rule, claim.values, ours),
        "p": chance(claim.rule, result.rows, claim.metric, claim.arms) if claim.unit == "%" else None,
        "conditions": " ".join(filter(None, [result.conditions, note, claim.note])),
    }


def _values(arms: Iterable[str], values: Iterable[float], unit: str) -> str:
    unit = unit if unit in ("%", "x") else f" {unit}"
    figures = (f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in values)
    return "; ".join(f"{arm}: {figure}{unit}" for arm, figure in zip(arms, figures, strict=True))


def _markdown(table: pd.DataFrame, total: int, credit: str) -> str:
    shown = table.assign(p=["" if pd.isna(p) else f"{p:.2g}" for p in table["p"]])
    machine = ", ".join(f"{name} {value}" for name, value in describe_machine().items())
    blocks = [
        _TITLE,
        f"This run has reached {len(table)} of its {total} claims." if len(table) < total else "",
        "The write-ups released no data, so each claim is tested on other data and hardware than its own.",
        markdown_table(shown),
        "## Rules",
        "\n".join(f"- `{name}`: {rule}" for name, rule in RULES.items()),
        "`p` is the weakest paired test between two arms. Above 0.05, their order may be chance.",
        "## Sources",
        markdown_text(f"Machine: {machine}."),
        markdown_text(credit),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"
