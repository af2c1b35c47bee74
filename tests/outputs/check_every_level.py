"""The long version of test_valid_bids.py: `pytest tests/outputs/check_every_level.py`."""

import pytest

from tests.outputs.layouts import LAYOUTS
from tests.outputs.validating import train, validator_errors
from tests.workflows.commands import fbnclass


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_level_alone_and_after_the_others(layout, tmp_path):
    data, shared = tmp_path / "in", tmp_path / "shared"
    levels = train(layout, data, shared)
    assert not validator_errors(shared)
    for level, options in levels.items():
        with_reports = [option for option in options if option != "--no-reports"]
        for out in (tmp_path / level, shared):
            fbnclass(data, out, level, *with_reports)
            assert not validator_errors(out)
