"""Cohorts of any size, made from real series and written as text.

Each scan is a real one, whitened and then given a new network: a random blend of the real people's.
It keeps its length and spectrum but is nobody's twin, which the folds would have to keep together.
"""

import numpy as np
import pandas as pd

from tests.benchmarks import cohorts

SITES = 20
SHARE_WITH_MISSING_REGION = 0.05
SHRINKAGE = 0.1
# Of the real classes' difference. The rest is sampling noise, which a large cohort could learn.
SHARE_OF_DIFFERENCE = 0.4


def write_enlarged(folder, n_people, seed, atlas="aal"):
    """Series and `participants.tsv`. Only `cni` has the 200 regions of `cc200`."""
    random = np.random.default_rng(seed)
    series, donors = _donors(atlas)
    logs = np.array([_applied(np.log, _shrunk_correlations(scan)) for scan in series])
    whitened = [x @ _applied(np.exp, -log / 2) for x, log in zip(series, logs, strict=True)]
    source_means, class_means = (_means(logs, donors[name]) for name in ("source", "group"))
    deviations = logs - source_means
    class_effects = SHARE_OF_DIFFERENCE * (class_means - logs.mean(axis=0))
    sources = np.resize(random.permutation(donors["source"].unique()), SITES)

    folder.mkdir(parents=True)
    rows = []
    for number in range(n_people):
        site = random.integers(SITES)
        donor = random.choice(donors.index[donors["source"] == sources[site]])
        blend = np.tensordot(random.standard_normal(len(logs)), deviations, 1) / len(logs) ** 0.5
        mixing = _applied(np.exp, (source_means[donor] + class_effects[donor] + blend) / 2)
        scan = 100 + random.permutation(whitened[donor], axis=1) @ mixing
        if random.random() < SHARE_WITH_MISSING_REGION:
            scan[:, random.integers(scan.shape[1])] = 0
        np.savetxt(folder / f"sub-{number:05}.txt", scan, fmt="%.4f", delimiter="\t")
        rows.append(
            {
                "participant_id": f"sub-{number:05}",
                "group": donors["group"][donor],
                "site": f"site{site + 1}",
                "mean_fd": round(random.lognormal(-2.2, 0.5), 3),
                "age": round(random.uniform(8, 40), 1),
                "sex": random.choice(["F", "M"]),
            }
        )
    pd.DataFrame(rows).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def _donors(atlas):
    series, labels = cohorts.cni(atlas, "adhd")
    labels = labels.assign(source="cni")
    if atlas == "aal":
        more_series, more_labels = cohorts.abide6()
        series += more_series
        labels = pd.concat([labels, more_labels.assign(source=more_labels["site"])])
    complete = [row for row, scan in enumerate(series) if scan.std(axis=0).all()]
    standardised = [(series[row] - series[row].mean(0)) / series[row].std(0) for row in complete]
    return standardised, labels.iloc[complete].reset_index(drop=True)


def _shrunk_correlations(scan):
    return (1 - SHRINKAGE) * np.corrcoef(scan.T) + SHRINKAGE * np.eye(scan.shape[1])


def _applied(function, symmetric):
    values, vectors = np.linalg.eigh(symmetric)
    return (vectors * function(values)) @ vectors.T


def _means(matrices, levels):
    """For each matrix, the mean of those at its level."""
    by_level = {level: matrices[levels == level].mean(axis=0) for level in set(levels)}
    return np.array([by_level[level] for level in levels])
