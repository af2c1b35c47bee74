"""ComBat and the covariate regression, against their textbook equations and planted effects."""

import numpy as np
import pytest
from scipy.stats import f_oneway

from bids_app.errors import DataError
from bids_app.evaluation.steps.adjust import Adjustment

pytestmark = pytest.mark.filterwarnings("error")


def cohort(sizes=(30, 12, 50), n_covariates=2, n_features=200, seed=0):
    """Features with planted site offsets, site scales and covariate slopes; and the clean ones."""
    generator = np.random.default_rng(seed)
    site = generator.permutation(np.repeat(np.arange(len(sizes)), sizes))
    covariates = generator.normal(40, 10, (len(site), n_covariates)) + 5 * site[:, None]
    clean = generator.normal(size=(len(site), n_features))
    offset = generator.normal(size=(len(sizes), n_features)) + np.arange(len(sizes))[:, None]
    scale = generator.uniform(0.8, 1.2, offset.shape) * (1 + np.arange(len(sizes))[:, None] / 2)
    effects = covariates @ generator.normal(0, 0.1, (n_covariates, n_features))
    features = (clean * scale[site] + offset[site] + effects).astype(np.float32)
    return features, covariates, 10 * site + 3, clean


def adjust(features, covariates, sites):
    return Adjustment.fit(features, covariates, sites).apply(features, covariates, sites)


def plain_combat(y, x, sites, rounds=100):
    """Johnson et al.'s equations, as written."""
    member = sites[:, None] == np.unique(sites)
    design = np.hstack([member, x])
    fitted = np.linalg.lstsq(design, y)[0]
    model = member.mean(axis=0) @ fitted[: member.shape[1]] + x @ fitted[member.shape[1] :]
    sd = np.sqrt(np.mean((y - design @ fitted) ** 2, axis=0))
    z = (y - model) / sd
    for rows in member.T:
        n, means, variances = rows.sum(), z[rows].mean(axis=0), z[rows].var(axis=0, ddof=1)
        tau, m, v = means.var(ddof=1), variances.mean(), variances.var(ddof=1)
        shape, rate = (m**2 + 2 * v) / v, (m**3 + m * v) / v
        delta = variances
        for _ in range(rounds):
            gamma = (n * tau * means + delta * means.mean()) / (n * tau + delta)
            delta = (rate + np.sum((z[rows] - gamma) ** 2, axis=0) / 2) / (n / 2 + shape - 1)
        z[rows] = (z[rows] - gamma) / np.sqrt(delta)
    return z * sd + model


def plain_residuals(y, x):
    x = x - x.mean(axis=0)
    return y - x @ np.linalg.lstsq(x, y)[0]


@pytest.mark.parametrize("n_covariates", [0, 1, 3])
@pytest.mark.parametrize("sizes", [(30, 12, 50), (2, 40)])
def test_it_equals_plain_combat_then_regression(sizes, n_covariates):
    features, covariates, sites, _ = cohort(sizes, n_covariates)
    expected = plain_residuals(plain_combat(features.astype(float), covariates, sites), covariates)
    np.testing.assert_allclose(adjust(features, covariates, sites), expected, atol=2e-5)


@pytest.mark.parametrize("n_covariates", [0, 2])
def test_without_several_sites_it_is_least_squares(n_covariates):
    features, covariates, sites, _ = cohort(n_covariates=n_covariates)
    expected = plain_residuals(features.astype(float), covariates)
    for given in None, 0 * sites:
        np.testing.assert_allclose(adjust(features, covariates, given), expected, atol=1e-5)


def test_planted_effects_are_removed_from_held_out_samples_and_the_signal_stays():
    features, covariates, sites, clean = cohort((300, 300, 300))
    model = Adjustment.fit(features[100:], covariates[100:], sites[100:])
    sites = sites[:100]
    adjusted = model.apply(features[:100], covariates[:100], sites)
    before, after = ([y[sites == s] for s in np.unique(sites)] for y in (features[:100], adjusted))
    assert np.mean(f_oneway(*before).pvalue < 0.05) > 0.8
    assert np.mean(f_oneway(*after).pvalue < 0.05) < 0.12
    spreads = [rows.std(axis=0, ddof=1).mean() for rows in after]
    assert max(spreads) / min(spreads) < 1.05
    assert (
        min(np.corrcoef(a, b)[0, 1] for a, b in zip(adjusted.T, clean[:100].T, strict=True)) > 0.95
    )


@pytest.mark.parametrize("combat", [True, False])
def test_a_saved_adjustment_gives_each_row_the_same_result_alone(tmp_path, combat):
    features, covariates, sites, _ = cohort()
    fitted = Adjustment.fit(features, covariates, sites if combat else None)
    np.savez(tmp_path / "a", **vars(fitted))
    restored = Adjustment(**np.load(tmp_path / "a.npz", allow_pickle=False))
    together = adjust(features, covariates, sites if combat else None)
    assert together.dtype == np.float32
    for row in [0], [17], [91]:
        alone = restored.apply(features[row], covariates[row], sites[row])
        assert np.array_equal(alone, together[row])


def test_fully_explained_features_come_out_constant_and_disturb_no_others():
    features, covariates, sites, _ = cohort()
    explained = np.column_stack([0 * sites, 0 * sites + 0.1, sites / 7, covariates @ [0.3, -0.2]])
    adjusted = adjust(np.hstack([explained, features]), covariates, sites)
    assert not np.ptp(adjusted[:, :4], axis=0).any()
    np.testing.assert_allclose(adjusted[:, 4:], adjust(features, covariates, sites), atol=1e-5)
    assert not adjust(0 * features, covariates, sites).any()


@pytest.mark.parametrize("combat", [True, False])
def test_redundant_covariates_and_their_units_change_nothing(combat):
    features, covariates, sites, _ = cohort()
    sites = sites if combat else None
    padded = np.column_stack([covariates * [1e6, 1e-6], covariates.sum(axis=1), np.full(92, 0.1)])
    expected = adjust(features, covariates, sites)
    np.testing.assert_allclose(adjust(features, padded, sites), expected, atol=1e-5)


def test_a_covariate_that_only_follows_site_is_left_to_combat():
    features, no_covariates, sites, _ = cohort(n_covariates=0)
    scanner = (sites[:, None] == 3) * 0.7
    expected = plain_residuals(adjust(features, no_covariates, sites), scanner)
    np.testing.assert_allclose(adjust(features, scanner, sites), expected, atol=1e-5)


def test_a_site_of_one_is_shifted_but_not_erased():
    features, covariates, sites, clean = cohort((40, 40, 1))
    adjusted = adjust(features, covariates, sites)
    alone = sites == 23
    assert np.isfinite(adjusted).all()
    before, after = ((y[alone] - y.mean(axis=0))[0] for y in (features, adjusted))
    assert abs(after.mean()) < 0.1 * abs(before.mean())
    assert np.corrcoef(after, clean[alone][0])[0, 1] > 0.5


def test_a_single_feature_is_centred_and_scaled_by_site():
    features, no_covariates, sites, _ = cohort(n_covariates=0, n_features=1)
    adjusted = adjust(features, no_covariates, sites)
    by_site = [adjusted[sites == site] for site in (3, 13, 23)]
    means_and_sds = [(values.mean(), values.std(ddof=1)) for values in by_site]
    assert np.ptp(means_and_sds, axis=0).max() < 1e-5


def test_what_cannot_be_adjusted_is_refused():
    features, covariates, sites, _ = cohort()
    model = Adjustment.fit(features, covariates, sites)
    for arguments, message in [
        ((features, covariates, sites + 1), "site that has no training samples"),
        ((features, covariates, None), "site of every sample"),
        ((features[:, 1:], covariates, sites), "was fitted on"),
        ((features, covariates[1:], sites), "rows of covariates"),
        ((features, covariates * np.nan, sites), "missing or infinite"),
    ]:
        with pytest.raises(DataError, match=message):
            model.apply(*arguments)
    with pytest.raises(DataError, match="3 training samples are too few"):
        Adjustment.fit(features[:3], covariates[:3], None)
