"""The notebooks in `examples` run, and our objects show as tables there."""

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT

NOTEBOOKS = sorted((ROOT / "examples").glob("*.ipynb"))


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_a_notebook_is_stored_with_the_outputs_of_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell.outputs for cell in cells)
    # Warnings and tracebacks would show paths of the machine that ran it.
    assert {output.output_type for output in outputs(notebook)} == {"execute_result"}


def test_the_tour_runs_and_shows_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    shown = [output["data"] for output in outputs(notebook) if "data" in output]
    for kind in ("Result", "Solution", "Sweep"):
        (page,) = (data["text/html"] for data in shown if data["text/plain"].startswith(f"<{kind}"))
        assert "<table" in page
    figures = [data for data in shown if "Figure size" in data["text/plain"]]
    assert ["image/png" in data for data in figures] == [True] * 3
