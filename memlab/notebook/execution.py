"""Run a notebook and keep only the outputs that are worth committing."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from memlab.errors import InputError
from memlab.paths import replacing

_WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def execute(path: Path) -> None:
    """Replace the notebook's outputs. If a cell fails, the file stays as it was."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from error
    client = NotebookClient(notebook, record_timing=False, store_widget_state=False, coalesce_streams=True)
    try:
        client.execute(cwd=str(path.parent))
    except (CellExecutionError, DeadKernelError) as error:
        raise InputError(f"{path}: {error}") from error
    notebook.metadata.pop("widgets", None)
    notebook.metadata["language_info"] = {"name": notebook.metadata["language_info"]["name"]}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.metadata.pop("execution", None)
            cell.outputs = [output for output in cell.outputs if not _is_passing(output)]
            for output in cell.outputs:
                output.get("data", {}).pop(_WIDGET_VIEW, None)
    with replacing(path) as scratch:
        nbformat.write(notebook, scratch)


def _is_passing(output: nbformat.NotebookNode) -> bool:
    """Warnings, which name this machine's paths, and progress bars: text, or widgets with no still view."""
    data = output.get("data", {})
    return output.get("name") == "stderr" or (_WIDGET_VIEW in data and "text/html" not in data)
