import os
import subprocess
import sys

import pytest

from bids_app.parallel import jit

MODULE = """
from bids_app.parallel.jit import kernel

@kernel
def double(x):
    return 2 * x

print(double(21), "compiled" if double.stats.cache_misses else "loaded")
"""


def run(module, **variables):
    """Nothing can be written under a file, even by root."""
    nowhere = {"HOME": str(module), "XDG_CACHE_HOME": str(module), "NUMBA_CACHE_DIR": ""}
    environment = os.environ | nowhere | variables
    return subprocess.run(
        [sys.executable, module], env=environment, capture_output=True, text=True, check=True
    )


@pytest.fixture
def module(tmp_path):
    (tmp_path / "doubling.py").write_text(MODULE)
    return tmp_path / "doubling.py"


def test_code_that_came_with_the_install_is_used_whatever_folder_is_writable(module, tmp_path):
    assert run(module).stdout == "42 compiled\n"
    assert run(module, NUMBA_CACHE_DIR=str(tmp_path / "cache")).stdout == "42 loaded\n"


def test_an_upgrade_of_a_called_kernel_reaches_its_cached_callers(module, tmp_path):
    caller = tmp_path / "caller.py"
    caller.write_text(
        "from doubling import double, kernel\n\n@kernel\ndef outer(x):\n    return double(x)\n\n"
        "print(outer(5))"
    )
    assert run(caller).stdout.endswith("10\n")
    module.write_text(MODULE.replace("2 * x", "20 * x"))
    assert run(caller).stdout.endswith("100\n")


@pytest.mark.parametrize(
    ("new_module", "new_class"), [("points", "Pair"), ("pairs", "Point")], ids=["module", "class"]
)
def test_a_cache_that_names_a_renamed_type_is_replaced(module, tmp_path, new_module, new_class):
    def write_program(module_name, class_name):
        (tmp_path / f"{module_name}.py").write_text(
            f"from collections import namedtuple\n{class_name} = namedtuple('{class_name}', 'x y')"
        )
        source = MODULE.replace("2 * x", "2 * x[0]").replace("(21)", f"({class_name}(21, 0))")
        module.write_text(f"from {module_name} import {class_name}" + source)

    write_program("pairs", "Pair")
    assert run(module).stdout == "42 compiled\n"
    (tmp_path / "pairs.py").unlink()
    write_program(new_module, new_class)
    after_renaming = run(module)
    assert after_renaming.stdout == "42 compiled\n" and after_renaming.stderr == ""
    assert run(module).stdout == "42 loaded\n"


def test_with_nowhere_to_write_it_runs_and_says_what_would_help(module, tmp_path):
    (tmp_path / "__pycache__").touch()
    first = run(module)
    assert first.stdout == "42 compiled\n" and "Set NUMBA_CACHE_DIR" in first.stderr
    cache = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert run(module, **cache).stderr == ""
    assert run(module, **cache).stdout == "42 loaded\n"


@pytest.mark.parametrize("lacking", [None, "avx2", "fma", "movbe"])
def test_vector_code_needs_every_instruction_that_it_may_hold(monkeypatch, lacking):
    features = {name: name != lacking for name in jit.X86_64_V3}
    monkeypatch.setattr(jit, "get_host_cpu_features", lambda: features)
    assert jit._generic_cpu() == ("generic" if lacking else "x86-64-v3")
