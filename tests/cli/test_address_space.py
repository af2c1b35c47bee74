"""`ulimit -v` bounds the default of --mem-mb, and the memory that an analysis may need."""

import pytest

from bids_app.cli.resources import allowed_megabytes
from bids_app.errors import UsageError
from bids_app.evaluation.forecast import check_memory
from bids_app.networks.method import Size

resource = pytest.importorskip("resource")
SIZE = Size(100, 116, 150, workers=2)


@pytest.fixture
def ulimit(monkeypatch):
    """A real limit would bind the tests' own process."""

    def pretend(soft):
        limits = {resource.RLIMIT_AS: (soft, resource.RLIM_INFINITY)}
        monkeypatch.setattr(resource, "getrlimit", limits.get)

    return pretend


def test_the_default_leaves_room_for_reserved_addresses(ulimit, tmp_path):
    ulimit(1000 * 2**20)
    assert 500 <= allowed_megabytes(tmp_path, {}) < 700
    assert allowed_megabytes(tmp_path, {"SLURM_MEM_PER_NODE": "200"}) == 200
    ulimit(resource.RLIM_INFINITY)
    assert allowed_megabytes(tmp_path, {}) > 1000


@pytest.mark.parametrize("allowed", [None, 100e9], ids=["from Python", "with a high --mem-mb"])
def test_an_analysis_that_would_pass_the_limit_is_refused(ulimit, allowed):
    ulimit(3e9)
    assert check_memory("sr", SIZE, 1e9, allowed) > 1e9
    with pytest.raises(UsageError, match="raise the limit of `ulimit -v`"):
        check_memory("sr", SIZE, 2.5e9, allowed)
    ulimit(resource.RLIM_INFINITY)
    assert check_memory("sr", SIZE, 2.5e9, allowed) > 2.5e9
