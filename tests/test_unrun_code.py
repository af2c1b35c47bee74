"""The benchmarks and the check_*.py files take too long for every change, but must still load."""

import ast
import re
import subprocess
import sys
from importlib import import_module

import pytest

from tests.benchmarks.__main__ import NAMES
from tests.conftest import ROOT

CHECKS = sorted(ROOT.glob("tests/**/check_*.py"))
BENCHMARKS = sorted(ROOT.glob("tests/benchmarks/*.py"))
# Such a line may be within a function, or within a script that is run in another process.
OUR_IMPORT = re.compile(r"\bfrom (?:bids_app|fbnclass|tests)[\w.]* import (?:\([^)]*\)|[\w, ]+)")


@pytest.mark.parametrize("path", [*BENCHMARKS, *CHECKS], ids=lambda path: path.stem)
def test_every_name_that_it_takes_from_us_exists(path):
    import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
    source = path.read_text(encoding="utf-8")
    imported = {}
    for statement in OUR_IMPORT.findall(source):
        exec(statement, imported)
    modules = {name: value for name, value in imported.items() if isinstance(value, type(sys))}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and (owner := ast.unparse(node.value)) in modules:
            assert hasattr(modules[owner], node.attr), f"{owner} has no {node.attr}"


@pytest.mark.parametrize("name", NAMES)
def test_make_bench_finds_each_measurement(name):
    assert callable(import_module(f"tests.benchmarks.bench_{name}").measure)


def test_every_check_finds_its_fixtures():
    command = [sys.executable, "-m", "pytest", "--setup-plan", "-p", "no:cacheprovider", *CHECKS]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    assert all(f"{path.name}::test_" in done.stdout for path in CHECKS)
