"""Where the classes differ: a test of each edge, and of each pair of the atlas's networks.

- Each person gives one value, the mean of their scans. Related people in one class give one between
  them.
- If most people are in several classes, the test is paired and uses only them. Otherwise each
  counts in their first class.
- An edge is fitted to the `n` who have it. One that never varies is n/a.
- With unequal classes, a sparse edge can seem to differ through two or three people. So one that is
  0 in over a tenth is n/a unless 16 s^2 people have it, where s is the target's skewness: 0 for
  equal classes, 22 at 1:3.

- `effect`, `t`, `p`: The positive class less the other, or the slope, in the edge's units;
  two-sided. With more classes, partial eta squared and `f`.
- `q`: Benjamini and Hochberg's false discovery rate, over one method's edges.
- `p_fwe`: With `--permutations`: family-wise p, from the largest statistic of each. Residuals are
  shuffled within sites, or within people if paired (Freedman and Lane).
- `component`: With `--permutations`: its row in `components.tsv`.

`components.tsv` is the network-based statistic (Zalesky et al. 2010). Edges with p under 0.001 and
the same sign are joined where they share a region. A component's `p_fwe` compares its number of
edges with each permutation's largest, of either sign. It speaks for the component, not for any one
edge.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import false_discovery_control

from bids_app.evaluation.statistics import familywise
from bids_app.evaluation.statistics.linear import Design, Tests
from bids_app.evaluation.statistics.observations import Observations
from bids_app.networks.method import Networks
from bids_app.parallel import batches
from bids_app.records.arrays import Floats, Indices
from bids_app.records.regions import modules_of

SAMPLES_AT_ONCE = 32


class Differences(NamedTuple):
    """Tables of `Results`, for one method."""

    edge_tests: pd.DataFrame
    components: pd.DataFrame
    network_tests: pd.DataFrame


def differences(
    networks: Networks, regions: pd.DataFrame, who: Observations, permutations: int, seed: int
) -> Differences:
    design, ends = who.design, np.array(np.triu_indices(len(regions), 1))
    places = np.ravel_multi_index(tuple(ends), (len(regions),) * 2)
    stacks = (networks[cut] for cut in batches(len(networks), SAMPLES_AT_ONCE))
    values = np.concatenate([s.reshape(len(s), -1).take(places, axis=1) for s in stacks])
    names = regions["name"].astype(str).to_numpy()

    edges = pd.DataFrame({"region_a": names[ends[0]], "region_b": names[ends[1]]})
    tests, null = _test(design, who.mean(values), permutations, seed, ends)
    edges, parts = edges.join(_table(design, tests, null)), pd.DataFrame()
    if null:
        numbers, parts = familywise.components(design, tests, ends, null)
        edges["component"] = pd.Series(numbers, dtype="Int64")

    pairs = pd.DataFrame()
    if modules := modules_of(regions):
        pairs, means = _between_networks(values, modules, ends)
        pairs = pairs.join(_table(design, *_test(design, who.mean(means), permutations, seed)))
    return Differences(edges, parts, pairs)


def _test(
    design: Design, measures: Floats, permutations: int, seed: int, ends: Indices | None = None
) -> tuple[Tests, familywise.Null | None]:
    if not permutations:
        return design.test(measures), None
    residuals = np.empty(measures.shape, np.float32)
    tests = design.test(measures, residuals)
    return tests, familywise.shuffle(design, residuals, permutations, seed, ends)


def _table(design: Design, tests: Tests, null: familywise.Null | None) -> pd.DataFrame:
    statistic = {"t": tests.t} if design.tested.shape[1] == 1 else {"t": np.nan, "f": tests.f}
    q, tested = tests.p.copy(), ~np.isnan(tests.p)
    q[tested] = false_discovery_control(q[tested])
    table = pd.DataFrame({"n": tests.n.astype(int), "effect": tests.effect, **statistic}).assign(
        df=pd.Series(tests.df, dtype="Int64"), p=tests.p, q=q
    )
    return table.assign(p_fwe=familywise.familywise_p(design, tests, null)) if null else table


def _between_networks(
    values: Floats, modules: list[str], ends: Indices
) -> tuple[pd.DataFrame, Floats]:
    """Each pair of networks, and every sample's mean edge there."""
    module, names = pd.factorize(np.array(modules))
    keys = module[ends].min(axis=0) * len(names) + module[ends].max(axis=0)
    keys, pair = np.unique(keys, return_inverse=True)
    members = csr_array((np.ones(len(pair), values.dtype), (np.arange(len(pair)), pair)))
    missing = np.isnan(values)
    sizes = np.bincount(pair, ~missing.all(axis=0)).astype(int)
    counts = (
        np.bincount(pair) - (csr_array(missing) @ members).toarray() if missing.any() else sizes
    )
    # Edges count from their own means, or the lack of a strong one would look like a weak network.
    centred = np.where(missing, 0, values)
    centred -= centred.sum(axis=0) / np.maximum(len(values) - missing.sum(axis=0), 1)
    centred[missing] = 0
    sums = np.concatenate([centred[cut] @ members for cut in batches(len(values), SAMPLES_AT_ONCE)])
    first, second = np.divmod(keys, len(names))
    table = pd.DataFrame({"network_a": names[first], "network_b": names[second], "edges": sizes})
    return table, sums / np.where(counts, counts, np.nan)
