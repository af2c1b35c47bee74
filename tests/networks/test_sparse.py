"""The convex per-scan methods, and the solver under them."""

import json

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Lasso

from bids_app.errors import DataError
from bids_app.networks import METHODS, admm
from bids_app.networks.sparse import SGR, SR, WSGR, WSR, strengths
from bids_app.records.parameter import expand
from bids_app.records.sample import Sample
from tests.networks import sparse_objectives as defined
from tests.networks.real_scans import eyes, hard_abide, netsim_recovery, toolbox
from tests.networks.sparse_objectives import simulate, unit

CONVEX = ["sr", "wsr", "sgr", "wsgr", "slr"]


def default_grid(name):
    return expand(name, METHODS[name].parameters, {})


def objectives(name, series, chain):
    sample, values = Sample.of(series), []
    solved = METHODS[name].load()().solve(sample, chain)
    for point, (weights, found) in zip(chain, solved, strict=True):
        assert found["converged"]
        assert not weights.diagonal().any()
        values.append(getattr(defined, name)(sample.joined(), cp.Constant(weights), point).value)
    return np.array(values)


@pytest.mark.parametrize("rank", [None, 4], ids=["full rank", "low rank"])
@pytest.mark.parametrize("name", CONVEX)
def test_reaches_the_minimum_that_cvxpy_finds(name, rank):
    series, grid = simulate(1, regions=10, rank=rank), default_grid(name)
    strong = dict.fromkeys(grid[0], 0.3)
    chain, x, w = [strong, grid[2], grid[-1]], unit(series), cp.Variable((10, 10))
    least = [defined.minimum(getattr(defined, name)(x, w, point), [w], [x]) for point in chain]
    np.testing.assert_allclose(objectives(name, series, chain), least, rtol=1e-4)


@pytest.mark.parametrize("data", ["simulated", "eyes", "abide6"])
@pytest.mark.parametrize("name", CONVEX)
def test_at_full_size_a_tight_solve_gains_nothing(name, data, real_data, monkeypatch):
    series = {
        "simulated": lambda: simulate(2, volumes=200, regions=116, rank=50),
        "eyes": lambda: eyes(real_data, "EO07")[0],
        "abide6": lambda: hard_abide(real_data)[0],
    }[data]()
    grid = default_grid(name)
    chain = [grid[0], grid[-5], grid[-1]]
    usual = objectives(name, series, chain)
    monkeypatch.setattr(admm, "TOLERANCE", admm.TOLERANCE / 20)
    np.testing.assert_allclose(usual, objectives(name, series, chain), rtol=1e-4)


@given(st.integers(0, 999), st.integers(2, 12), st.floats(0.005, 0.95))
def test_sr_is_the_lasso_of_scikit_learn(seed, regions, strength):
    series = simulate(seed, volumes=80, regions=regions)
    x, weights = unit(series), np.zeros((regions, regions))
    for j in range(regions):
        others = np.arange(regions) != j
        alpha = strength * np.abs(x[:, others].T @ x[:, j]).max() / len(x)
        lasso = Lasso(alpha, fit_intercept=False, tol=1e-10, max_iter=10**5)
        weights[others, j] = lasso.fit(x[:, others], x[:, j]).coef_
    network = SR(strength).transform([series])[0]
    np.testing.assert_allclose(network, (weights + weights.T) / 2, atol=2e-3)


@pytest.mark.parametrize(
    ("key", "method"),
    [
        ("wsr_005", WSR(0.05)),
        ("sgr_008_002", SGR(0.08, 0.02)),
        ("sgr_002_005", SGR(0.02, 0.05)),
        ("wsgr_005_005", WSGR(0.05, 0.05)),
        ("wsgr_002_008", WSGR(0.02, 0.08)),
    ],
)
def test_agrees_with_the_toolbox(key, method, real_data):
    upper = np.triu_indices(116, 1)
    networks = method.transform(eyes(real_data, "EC01", "EO01"))
    for ours, theirs in zip(networks, toolbox(real_data, key), strict=True):
        assert np.corrcoef(ours[upper], theirs[upper])[0, 1] >= 0.9998
        assert np.linalg.norm(ours) == pytest.approx(np.linalg.norm(theirs), rel=0.01)


def test_sr_recovers_the_true_edges_of_netsim(real_data):
    assert netsim_recovery(real_data, SR(0.1).transform) == pytest.approx(0.92, abs=0.01)


@pytest.mark.parametrize(
    "method", [SR, WSR, lambda s: SGR(s, 0.01), lambda s: SGR(0.1, s), lambda s: WSGR(s, s)]
)
def test_a_lambda_of_one_is_where_the_network_empties(method):
    scans = [simulate(3, regions=30)]
    assert np.abs(method(1).transform(scans)).max() < 1e-4
    assert np.abs(method(0.9).transform(scans)).max() > 1e-3


@pytest.mark.parametrize("name", CONVEX)
def test_copes_with_degenerate_scans(name):
    orthogonal = np.array([[1.0, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
    identical, method = np.tile(simulate(0)[:, :1], 4), METHODS[name].load()()
    for series in (orthogonal, identical, simulate(0, regions=2), simulate(0, 3, 12)):
        for weights, found in method.solve(Sample.of(series), default_grid(name)[:2]):
            assert found["converged"]
            assert np.abs(weights).max() < 2


def test_one_region_with_a_signal_is_refused():
    series = simulate(0)
    series[:, 1:] = 0
    with pytest.raises(DataError, match="at least 2 regions with a signal"):
        SR().transform([series])


def test_stopping_short_is_reported(monkeypatch):
    monkeypatch.setattr(admm, "MOST_ROUNDS", 3)
    (step,) = SR().fit_grid([Sample.of(simulate(0))], [{"lambda": 0.05}], [np.arange(1)])
    (found,) = json.loads(json.dumps(step.diagnostics))
    assert found["converged"] is False
    assert found["rounds"] == 3
    assert found["residual"] > admm.TOLERANCE


def test_a_warm_start_saves_rounds_and_leaves_earlier_answers_alone():
    sample, grid = Sample.of(simulate(4, 200, 60, rank=40)), default_grid("sgr")[:10]
    path = list(SGR().solve(sample, grid))
    cold = [next(SGR().solve(sample, [point])) for point in grid]
    np.testing.assert_array_equal(path[0][0], cold[0][0])
    assert sum(d["rounds"] for _, d in path) < 0.8 * sum(d["rounds"] for _, d in cold)


def test_extrapolating_along_a_path_saves_rounds():
    series, chain = unit(simulate(4, 200, 60, rank=40)), default_grid("sgr")[:10]
    gram = series.T @ series
    spectrum = admm.Spectrum.of(gram)
    penalties = list(SGR().penalties(strengths(gram), 0, chain))
    plain = [None]
    for penalty in penalties:
        plain.append(admm.minimise(spectrum, penalty, plain[-1]))
    extrapolated = admm.minimise_each(spectrum, penalties)
    assert sum(s.rounds for s in extrapolated) < 0.9 * sum(s.rounds for s in plain[1:])
