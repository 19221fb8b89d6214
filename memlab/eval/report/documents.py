"""A report as terminal text, Markdown and self-contained HTML. Users' text stays text in each."""

import textwrap
from base64 import b64encode
from collections.abc import Callable, Iterable
from io import BytesIO
from typing import TYPE_CHECKING, Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from memlab.eval.markup import markdown_table, markdown_text, printable, text_table
from memlab.eval.report import sections

if TYPE_CHECKING:
    from memlab.eval.report import Report

FIGURES = {
    "comparison": "Each system's metrics, with intervals",
    "categories": "Each system by category of question",
    "gate": "Accuracy against hallucination rate over the gate's threshold",
    "check": "Accuracy against hallucination rate over the answer check's threshold",
    "latency": "Projected latency against history length",
    "vram": "Projected VRAM against history length",
}
_TEXT_WIDTH = 110


def text(report: "Report") -> str:
    blocks = ["\n".join(textwrap.fill(line, _TEXT_WIDTH) for line in sections.preamble(report))]
    for section in sections.headline(report):
        blocks.append(f"{text_table(section.table)}\n{textwrap.fill(section.note, _TEXT_WIDTH)}".rstrip())
    return printable("\n\n".join(blocks))


def markdown(report: "Report", images: dict[str, bytes]) -> str:
    blocks = ["# memlab comparison", *map(markdown_text, sections.preamble(report))]
    for section in sections.full(report):
        blocks += [f"## {section.title}", markdown_table(section.table), markdown_text(section.note)]
        blocks += [f"![{FIGURES[name]}](figures/{name}.png)" for name in section.figures if name in images]
    blocks += ["## Sources", *map(markdown_text, sections.credits(report))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def html(report: "Report", images: dict[str, bytes], whole_page: bool) -> str:
    """The whole page, or the fragment that Jupyter shows: the summary and the hardware table."""
    environment = Environment(loader=PackageLoader("memlab.eval.report"), autoescape=True, trim_blocks=True)
    return environment.get_template("report.html").render(
        whole_page=whole_page,
        preamble=sections.preamble(report),
        sections=[one for one in sections.full(report) if whole_page or one.title in ("Summary", "Hardware")],
        images={name: b64encode(image).decode() for name, image in images.items()},
        captions=FIGURES,
        credits=sections.credits(report),
    )


def figures(report: "Report", names: Iterable[str] = FIGURES) -> dict[str, bytes]:
    """PNG files of those figures that this report has the data for."""
    from matplotlib.figure import Figure

    from memlab.eval import plots
    from memlab.eval.plots.style import SIZE

    summary, images = report.summary, {}
    answered = summary["accuracy"].notna().any()

    def draw(name: str, plot: Callable[..., Any], table: pd.DataFrame, rows: int = 0, **options: Any) -> None:
        if len(table):
            figure = Figure((SIZE[0], min(30, 1.4 + 0.45 * rows) if rows else SIZE[1]), layout="constrained")
            plot(table, ax=figure.subplots(), **options)
            figure.savefig(file := BytesIO(), format="png", dpi=110, metadata={"Software": None})
            images[name] = file.getvalue()

    for name in names:
        if name == "comparison":
            draw(name, plots.plot_comparison, summary, len(summary))
        elif name == "categories" and (answered or summary["evidence_recall"].notna().any()):
            table, metric = report.by("category"), "accuracy" if answered else "evidence_recall"
            draw(name, plots.plot_categories, table, table["category"].nunique(), metric=metric)
        elif name in ("gate", "check") and answered:
            draw(name, plots.plot_tradeoff, report.sweep(name))
        elif name in ("latency", "vram"):
            draw(name, plots.plot_latency if name == "latency" else plots.plot_vram, report.curves)
    return images
