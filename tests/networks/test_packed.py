import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal
from scipy.spatial.distance import squareform

from bids_app.evaluation.cohort.scans import Scans
from bids_app.networks.logeuclid import LogEuclid
from bids_app.networks.packed import PackedNetworks, edges_of
from bids_app.records.sample import Sample


def test_packed_networks_are_scipys_square_forms():
    edges = np.random.default_rng(0).normal(size=(3, 10))
    edges[1, 4] = np.nan
    networks = np.array([squareform(row) for row in edges])
    packed = PackedNetworks(edges, 5)
    assert_array_equal(packed[:], networks)
    assert_array_equal(packed[1], networks[1])
    assert_array_equal(edges_of(networks), edges)
    first, second = np.array([[0, 4, 2, 1], [3, 1, 2, 2]])
    assert_array_equal(packed.between(first, second), networks[:, first, second])


def test_the_scans_that_remain_keep_their_fingerprints(monkeypatch):
    series = np.random.default_rng(0).normal(size=(4, 30, 5))
    regions = pd.DataFrame({"name": list("abcde")})
    scans = Scans([Sample.of(scan) for scan in series], regions, np.zeros(5, bool))
    rows = np.array([3, 0])
    expected = scans.subset(rows).fingerprint_edges

    changed = scans.subset(rows).without(np.arange(5) == 0)
    changed.reuse_fingerprints(scans)
    assert np.isnan(changed.fingerprint_edges[:, :4]).all()

    remaining = scans.subset(rows)
    remaining.reuse_fingerprints(scans)
    monkeypatch.delattr(LogEuclid, "solve")
    assert_array_equal(remaining.fingerprint_edges, expected)
