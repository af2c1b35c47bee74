"""Fixtures shared by every test."""

import os
import shutil
import tarfile
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

# Tests run side by side, one to a core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def find_real_data(name):
    """The path of a real data file, or of an unpacked archive (`eyes`); None when it is absent."""
    source = Path(os.environ.get("FBNCLASS_DATA", ROOT.parent / "shared" / "data"))
    archive, unpacked = source / f"{name}.tar.xz", ROOT / "work" / "data"
    if not archive.exists():
        return source / name if (source / name).exists() else None
    if not (unpacked / name).exists():
        unpacked.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=unpacked) as scratch, tarfile.open(archive) as tar:
            tar.extractall(scratch, filter="data")
            if not (unpacked / name).exists():  # another worker may have been quicker
                (Path(scratch) / name).rename(unpacked / name)
    return unpacked / name


@pytest.fixture(scope="session")
def real_data():
    def find(name):
        return find_real_data(name) or pytest.skip(f"no {name}: set FBNCLASS_DATA to its folder")

    return find


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("no chromium on PATH: install it to test the pages in a browser")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        quiet = "gpu quic background-networking component-update sync"
        flags = [f"--disable-{name}" for name in quiet.split()]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
