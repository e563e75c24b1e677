"""Rules for the source that import-linter's layers do not cover."""

import ast
import sys
import tomllib
from collections import Counter
from graphlib import TopologicalSorter
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import prockeep
from tests.support.commands import ROOT

SOURCE = ROOT / "supervisor"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text())
    for path in SOURCE.rglob("*.py")
}


def imported_by(tree):
    """Yield the modules that any import names, also in a function or under TYPE_CHECKING."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_imports_form_a_cycle():
    graph = {name: set(imported_by(tree)) & set(MODULES) for name, tree in MODULES.items()}
    assert "prockeep.client.backends.file" in graph["prockeep.client.session"]  # which is imported late
    TopologicalSorter(graph).prepare()  # its error names the cycle


def test_a_class_name_has_one_meaning():
    classes = (node for tree in MODULES.values() for node in tree.body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []


def test_type_checkers_see_the_same_public_names():
    stub = ast.parse((SOURCE / "prockeep" / "__init__.pyi").read_text())
    imported = [alias.name for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names]
    assert sorted(imported) == ast.literal_eval(stub.body[-1].value) == prockeep.__all__


def test_the_source_imports_exactly_the_packages_that_are_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = (*project["dependencies"], *project["optional-dependencies"]["fleet"])
    declared = {canonicalize_name(Requirement(each).name) for each in wanted}
    imported = {name.partition(".")[0] for tree in MODULES.values() for name in imported_by(tree)}
    foreign = imported - sys.stdlib_module_names - {"prockeep", "compression"}  # which Python has from 3.14 on
    installed = metadata.packages_distributions()
    providers = {top: set(map(canonicalize_name, installed.get(top, []))) for top in foreign}
    assert [top for top, names in providers.items() if not names & declared] == []
    # uvicorn loads wsproto by its name, and cryptography is only capped.
    assert declared.difference(*providers.values()) == {"wsproto", "cryptography"}
