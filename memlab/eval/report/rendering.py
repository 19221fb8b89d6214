"""A report's document as terminal text, Markdown and self-contained HTML. Users' text stays text in each."""

import math
from base64 import b64encode
from functools import cache
from io import BytesIO
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from memlab.eval import markup
from memlab.eval.report import sections
from memlab.eval.report.analysis import Analysis
from memlab.eval.report.columns import cell
from memlab.eval.report.misses import CAUSES, spread

_FIGURE_WIDTH = 9.0
_PANELS_ACROSS = 3
_DOTS_PER_INCH = 140
_LONGEST_TEXT = 12_000


def text(report: Analysis) -> str:
    return markup.printable(_render("report.txt", sections.brief(report))).strip()


def fragment(report: Analysis) -> str:
    """What Jupyter shows."""
    document = sections.brief(report)
    return _render("report.html", document, images=_images(document), whole_page=False)


def documents(report: Analysis) -> dict[str, bytes]:
    """The files of a run that follow from its rows, by name."""
    document = sections.full(report)
    images = _images(document)
    page = _render("report.html", document, images=images, whole_page=True)
    return {
        "summary.csv": markup.csv_bytes(report.summary),
        "hardware.csv": markup.csv_bytes(report.hardware),
        **{f"figures/{name}.png": image for name, image in images.items()},
        "report.md": _render("report.md", document).encode(errors="replace"),
        "report.html": page.encode(errors="replace"),
    }


def _render(template: str, document: sections.Document, **values: Any) -> str:
    return _environment().get_template(template).render(document=document, causes=CAUSES, **values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("memlab.eval.report"),
        autoescape=select_autoescape(),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "base64": lambda image: b64encode(image).decode(),
        "captioned": _captioned,
        "cell": lambda value, name: cell(name, value),
        "clipped": _clipped,
        "markdown": markup.markdown_text,
        "markdown_table": markup.markdown_table,
        "spread": spread,
        "text_table": markup.text_table,
        "wrapped": markup.wrapped,
    }
    return environment


def _captioned(table: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    """The rows under each caption, which is empty in a table that has none."""
    return list(table.groupby(lambda label: label if isinstance(label, str) else "", sort=False))


def _clipped(words: str) -> str:
    left_out, half = len(words) - _LONGEST_TEXT, _LONGEST_TEXT // 2
    return f"{words[:half]}\n[{left_out:,} characters left out]\n{words[-half:]}" if left_out > 0 else words


def _images(document: sections.Document) -> dict[str, bytes]:
    return {chart.name: _draw(chart) for section in document.sections for chart in section.charts}


def _draw(chart: sections.Chart) -> bytes:
    from matplotlib.figure import Figure
    from PIL import Image

    from memlab.eval import plots

    across = min(len(chart.panels), _PANELS_ACROSS)
    down = math.ceil(len(chart.panels) / across)
    figure = Figure((_FIGURE_WIDTH, min(40, chart.height * down)), layout="constrained")
    for place, table in enumerate(chart.panels, 1):
        ax = getattr(plots, chart.plot)(table, ax=figure.add_subplot(down, across, place), **chart.options)
        if place % across and place < len(chart.panels):  # One legend serves a row of panels.
            ax.get_legend().remove()
        if (place - 1) % across:
            ax.set_ylabel("")
    figure.savefig(drawn := BytesIO(), format="png", dpi=_DOTS_PER_INCH)
    # Plots have few colours, and a palette makes their files a third of the size.
    image = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    image.save(file := BytesIO(), "png", optimize=True)
    return file.getvalue()
