"""Untidy studies in which no edge differs, for the false-positive rates of the edge tests."""

import numpy as np

from bids_app.evaluation.statistics.observations import Observations

# Each design lists its families. A family lists its people, and a person the target at each visit.
DESIGNS = {
    "confounded": [[[0]], [[1]]] * 30,
    "missing": [[[0]], [[1]]] * 30,
    "small": [[[0]], [[1]]] * 8,
    "20 vary more than 80": [[[0]]] * 80 + [[[1]]] * 20,
    "10 vary twice as much as 60": [[[0]]] * 60 + [[[1]]] * 10,
    "20 vary less than 80": [[[0]]] * 80 + [[[1]]] * 20,
    "skewed, 20 and 80": [[[0]]] * 80 + [[[1]]] * 20,
    "three": [[[0]]] * 50 + [[[1]]] * 15 + [[[2]]] * 25,
    "a class of four": [[[0]], [[1]]] * 50 + [[[2]]] * 4,
    "paired": [[[0, 1]]] * 30,
    "drop-outs": [[[0, 1]]] * 25 + [[[0]]] * 23 + [[[1]]] * 2,
    "only patients return": [[[0]]] * 28 + [[[1, 2]]] * 22,
    "dose": [[[0.0, 1.0, 4.0]], [[0.0, 2.0]], [[1.0, 1.0, 3.0]], [[2.0]]] * 10,
    "twins": [[[0], [0]], [[1], [1]]] * 15,
    "families": [[[0], [1], [0, 0]], [[1], [1]], [[0]], [[0, 1], [0]], [[1]]] * 10,
}
SPREAD_OF_CLASS_1 = {
    "20 vary more than 80": 1.3,
    "10 vary twice as much as 60": 2,
    "20 vary less than 80": 0.7,
    "three": 1.5,
    "drop-outs": 1.3,
    "only patients return": 1.3,
}


def null_study(name, seed, n_edges):
    """The edges and the observations. Age and site go with the target, and shift every edge."""
    random = np.random.default_rng(seed)
    members = [(family, visits) for family, plans in enumerate(DESIGNS[name]) for visits in plans]
    scans = [
        (family, person, value)
        for person, (family, visits) in enumerate(members)
        for value in visits
    ]
    groups, people, truth = map(np.array, zip(*scans, strict=True))

    def shared(sets):
        """Each edge has its own degree of likeness within these sets."""
        return random.normal(size=(len(sets), n_edges))[sets] * random.uniform(0.5, 2, n_edges)

    edges = shared(np.arange(len(truth))) + shared(people) + shared(groups)
    edges *= random.lognormal(0, 0.15, (len(truth), 1))
    edges[truth == 1] *= SPREAD_OF_CLASS_1.get(name, 1)
    if name == "missing":
        edges[1:24:2, : n_edges // 2] = np.nan
    if name.startswith("skewed"):
        edges = np.abs(edges)
    if "vary" in name or "skewed" in name:
        no_covariates = np.empty((len(truth), 0))
        return edges, Observations.of(truth, people, groups, 0 * people, no_covariates)
    confounding = 1 if name == "confounded" else 0.4
    age, location = confounding * truth / truth.std() + random.normal(size=(2, len(truth)))
    sites = location.argsort().argsort() * 3 // len(truth)
    edges += (0.5 * age + sites)[:, None]
    return edges, Observations.of(truth, people, groups, sites, age[:, None])
