"""Imports run one way, counting those inside functions and those for type checking."""

import ast
import re
import subprocess
import sys
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGE = "bayes_missing"

# Lowest first. Each imports only from itself and from those before it.
LAYERS = [
    "__version__",
    "errors",
    "wording",
    "arguments",
    "registry",
    "runtime",
    "files",
    "likelihood",
    "table",
    "families",
    "model",
    "targets",
    "assumptions",
    "preparation",
    "ml",
    "correction",
    "bayes",
    "inference",
    "groups",
    "multilevel",
    "structural",
    "classical",
    "checks",
    "factored",
    "imputation",
    "engines",
    "sweeps",
    "simulation",
    "trials",
    "storage",
    "present",
    "api",
    "cli",
    "__main__",
]
SAMPLING = {"pymc", "pytensor", "nutpie", "arviz"}


def level(module):
    """The package's own names, as in `bm.fit`, stand for the layer that defines them."""
    name = [*module.split("."), ""][1]
    return LAYERS.index(name if name in LAYERS else "api")


def imported(tree, package):
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (each.name for each in names)
            case ast.ImportFrom(module, names, dots):
                base = resolve_name("." * dots + (module or ""), package)
                yield from (f"{base}.{each.name}" for each in names)


@cache
def imports(folder):
    """For each module in a folder, the names that it imports."""
    found = {}
    for path in sorted((ROOT / folder).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        names = imported(ast.parse(path.read_bytes()), module.rpartition(".")[0])
        found[module.removesuffix(".__init__")] = set(names)
    assert found
    return found


def own_imports():
    return {
        module: {name for name in names if name.partition(".")[0] == PACKAGE}
        for module, names in imports(PACKAGE).items()
    }


def test_every_folder_is_a_layer():
    assert {module.split(".")[1] for module in own_imports() if "." in module} <= set(LAYERS)


def test_the_manual_lists_the_folders_in_the_order_of_their_layers():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    folders = [name for name in LAYERS if (ROOT / PACKAGE / name).is_dir()]
    assert re.findall(r"^\| `(\w+)/` \|", text, re.MULTILINE) == folders


def test_no_layer_imports_a_higher_one():
    pairs = [(module, name) for module, names in own_imports().items() for name in names]
    assert [(module, name) for module, name in pairs if level(name) > level(module)] == []


def test_no_modules_import_one_another_in_a_circle():
    graph = own_imports()
    modules = {
        module: {name if name in graph else name.rpartition(".")[0] for name in names} - {module}
        for module, names in graph.items()
    }
    assert len(list(TopologicalSorter(modules).static_order())) == len(graph)


@pytest.mark.slow
def test_the_usual_fit_loads_no_sampling_library():
    program = (
        "import sys, bayes_missing as bm; df = bm.example('nhanes');"
        "str(bm.fiml(df)), str(bm.fit(df)); print(*sys.modules)"
    )
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert SAMPLING.isdisjoint(run.stdout.split())


def test_the_plain_programs_stand_alone():
    needed = {name.partition(".")[0] for names in imports("models").values() for name in names}
    assert needed - sys.stdlib_module_names <= {"arviz", "numpy", "pandas", "pymc", "pytensor"}


def test_no_two_classes_or_type_aliases_share_a_name():
    names = Counter(
        node.name if isinstance(node, ast.ClassDef) else node.name.id
        for path in (ROOT / PACKAGE).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.ClassDef | ast.TypeAlias)
    )
    assert [name for name, count in names.items() if count > 1] == []
