"""Run the teaching notebooks. As a script (`make notebooks`), it rewrites their stored outputs."""

import sys
import tempfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
NAMES = [
    "01-selection-effect",
    "02-point-to-posterior",
    "03-coin-toss",
    "04-entrance-exam",
    "05-sensitivity-analysis",
    "06-methods-compared",
    "07-extending-in-pymc",
    "08-an-interaction",
    "09-pupils-within-schools",
    "10-a-factor-and-its-tipping-point",
    "11-when-the-line-bends",
    "12-a-growth-curve-with-dropout",
]


def read(name: str) -> nbformat.NotebookNode:
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


def execute(name: str, scratch: Path | str) -> nbformat.NotebookNode:
    """The notebook with fresh outputs. A cell that raises fails the run."""
    # With no kernel folders to search, "python3" is this interpreter, whatever the user installed.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(
        read(name), manager, timeout=600, record_timing=False, coalesce_streams=True
    )
    return client.execute(cwd=str(scratch), cleanup_kc=True)


def standard_error(notebook: nbformat.NotebookNode) -> str:
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    return "".join(output.text for output in outputs if output.get("name") == "stderr")


def refresh(name: str) -> None:
    """Store new outputs, less the progress messages, which depend on the machine's speed."""
    with tempfile.TemporaryDirectory() as scratch:
        notebook = execute(name, scratch)
    print(name, standard_error(notebook), sep="\n", flush=True)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    nbformat.write(notebook, FOLDER / f"{name}.ipynb")


if __name__ == "__main__":
    for each in sys.argv[1:] or NAMES:
        refresh(each)
