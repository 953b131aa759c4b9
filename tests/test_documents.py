"""The examples in the README, the manual and the notebooks run."""

import re

import nbformat
import pytest
from nbclient import NotebookClient

import jaxrl_cont as rl
from tests.processes import ROOT

EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Takes the place of the cell tagged "size".
SMALL = """
seeds, episodes, steps, sizes = 2, 5, 2000, [3, 8]
tuning_seeds, test_seeds = [100], [0, 1]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(example, names)
    assert "rl" in names


@pytest.mark.slow
@pytest.mark.parametrize("file", sorted((ROOT / "notebooks").glob("*.ipynb")), ids=lambda file: file.stem)
def test_notebooks(file):
    notebook = nbformat.read(file, as_version=4)

    def figures():
        return sum(
            "image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])
        )

    committed = figures()
    (size,) = (cell for cell in notebook.cells if "size" in cell.metadata.get("tags", []))
    size.source = SMALL
    NotebookClient(notebook, timeout=900, kernel_name="python3").execute()
    assert figures() == committed > 0


def test_the_reference_names_all_that_is_public():
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in rl.__all__ if not re.search(rf"`{name}\b", reference)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
