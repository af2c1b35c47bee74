"""The suite runs on an editable install, which would hide a wheel that cannot be built."""

from pathlib import Path
from zipfile import ZipFile

from hatchling.build import build_wheel


def test_the_wheel_holds_both_packages(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    with ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        assert {"bids_app/__init__.py", "fbnclass/__init__.py"} <= set(wheel.namelist())
