"""Imports run one way, and the layers that FIML needs stay free of PyMC."""

import ast
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = "bayes_missing"

# Lowest first. A top-level module that is not named here is a verb or a result.
LAYERS = ["base", "data", "likelihood", "ml", "bayes", "analysis", "present", "verbs", "cli"]
ALIASES = {
    "__version__": "base",
    "errors": "base",
    "assumptions": "base",
    "progress": "base",
    "threads": "base",
    "outputs": "base",
    "__main__": "cli",
}
SAMPLING = {"pymc", "pytensor", "nutpie", "arviz"}


def level(module):
    name = [*module.split("."), ""][1]
    return LAYERS.index(ALIASES.get(name, name if name in LAYERS else "verbs"))


def imported(node, package):
    """Every name imported at run time, inside functions too."""
    match node:
        case ast.Import(names):
            yield from (each.name for each in names)
        case ast.ImportFrom(module, names, dots):
            base = resolve_name("." * dots + (module or ""), package)
            yield from (f"{base}.{each.name}" for each in names)
        case ast.If(test, _, otherwise) if ast.unparse(test).endswith("TYPE_CHECKING"):
            for child in otherwise:
                yield from imported(child, package)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from imported(child, package)


def imports(folder):
    """(importing module, imported name, the latter's top package) for all code in a folder."""
    found = []
    for path in sorted((ROOT / folder).rglob("*.py")):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        names = imported(ast.parse(path.read_bytes()), module.rpartition(".")[0])
        found += [(module, name, name.partition(".")[0]) for name in names]
    assert found
    return found


def test_no_layer_imports_a_higher_one():
    ours = [(module, name) for module, name, top in imports(PACKAGE) if top == PACKAGE]
    assert [(module, name) for module, name in ours if level(name) > level(module)] == []


def test_maximum_likelihood_never_imports_pymc():
    users = {module for module, _, top in imports(PACKAGE) if top in SAMPLING}
    assert {module for module in users if level(module) <= LAYERS.index("ml")} == set()


def test_the_plain_programs_stand_alone():
    needed = {top for _, _, top in imports("models")} - sys.stdlib_module_names
    assert needed <= {"arviz", "numpy", "pandas", "pymc"}
