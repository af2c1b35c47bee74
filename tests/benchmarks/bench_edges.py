"""The edge tests beside nilearn's `permuted_ols`, and their false positives on null cohorts."""

import numpy as np
import pandas as pd
from nilearn.mass_univariate import permuted_ols

from bids_app.evaluation.statistics.edges import differences
from bids_app.evaluation.statistics.observations import Observations
from tests.benchmarks.timing import Row, timed
from tests.evaluation.null_designs import DESIGNS
from tests.evaluation.studies import as_networks
from tests.evaluation.test_edge_tests import null_cohort

PEOPLE, REGIONS, PERMUTATIONS = 1_000, 116, 5_000
PEER_PERMUTATIONS = 200  # its time is scaled from these, less that of its one unpermuted fit
COHORTS = 500


def race(seed, n_sites):
    random, everyone = np.random.default_rng(seed), np.arange(PEOPLE)
    truth, sites = everyone % 2, random.integers(n_sites, size=PEOPLE)
    covariates = random.normal(size=(PEOPLE, 2)) + truth[:, None]
    edges = random.normal(size=(PEOPLE, REGIONS * (REGIONS - 1) // 2))
    networks = np.array(as_networks(edges), np.float32)
    regions = pd.DataFrame({"name": range(REGIONS), "network": np.arange(REGIONS) % 7})
    confounds = np.hstack([covariates, sites[:, None] == np.arange(1, n_sites)])

    def ours(count):
        who = Observations.of(truth, everyone, everyone, sites, covariates)
        return differences(networks, regions, who, count, seed).edge_tests

    def theirs(count):
        return permuted_ols(truth[:, None], edges, confounds, n_perm=count, output_type="dict")

    (seconds, found), (fixed, _) = timed(lambda: ours(PERMUTATIONS)), timed(lambda: theirs(0))
    some, peer = timed(lambda: theirs(PEER_PERMUTATIONS))
    # Its t assumes equal variances, which these data have, and so is near ours.
    np.testing.assert_allclose(found["t"], peer["t"][0], rtol=0.1, atol=0.1)
    work = f"{PEOPLE:,} people, {REGIONS} regions, 2 covariates, {n_sites} site(s)"
    yield Row(f"Edge tests, {work}", timed(lambda: ours(0))[0], "permuted_ols", fixed)
    yield Row(
        f"With {PERMUTATIONS:,} permutations and the network-based statistic",
        seconds,
        f"permuted_ols, scaled from {PEER_PERMUTATIONS}",
        fixed + (some - fixed) * PERMUTATIONS / PEER_PERMUTATIONS,
        f"t within {np.abs(found['t'] - peer['t'][0]).max():.0e}",
        "3x",
    )


def false_positives(kind, seed):
    rates = []
    for number in range(COHORTS):
        tests, components, _ = null_cohort(kind, seed + number, regions=40)
        lowest = tests["q"].min(), tests["p_fwe"].min(), components["p_fwe"].min()
        rates.append([np.mean(tests["p"] <= 0.05), *(each <= 0.05 for each in lowest)])
    return "p {:.1%}, q {:.1%}, p_fwe {:.1%}, component {:.1%}".format(*np.mean(rates, axis=0))


def measure(seed):
    for n_sites in 1, 10:
        yield from race(seed, n_sites)
    for kind in DESIGNS:
        seconds, rates = timed(lambda kind=kind: false_positives(kind, seed))
        yield Row(
            f"False positives, {COHORTS} null cohorts: {kind}", seconds, "", None, rates, "5%"
        )
