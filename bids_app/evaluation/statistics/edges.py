"""Where the classes differ: a test of each edge, and of each pair of the atlas's networks.

- Each person gives one value in each of their classes, or at each value of a numeric target: the
  mean of those scans. Nobody is left out.
- `linear` describes the model. It allows for unequal variances, and for the dependence between the
  values of one person or of related people.
- An edge is fitted to the `n` values that have it. One that never varies is n/a.
- With unequal classes, a sparse edge can seem to differ through two or three people. So one that is
  0 in over a tenth is n/a unless 16 s^2 people have it, where s is the target's skewness: 0 for
  equal classes, 22 at 1:3.

- `effect`, `t`, `p`: The positive class less the other, or the slope, in the edge's units;
  two-sided. With more classes, partial eta squared and `f`.
- `df`: The denominator's: Satterthwaite's, or the residuals' where the model-based test decides.
- `q`: Benjamini and Hochberg's false discovery rate, over one method's edges.
- `p_fwe`: With `--permutations`: family-wise p, from the largest statistic of each draw of
  `familywise`.
- `component`: With `--permutations`: its row in `components.tsv`.

`components.tsv` is the network-based statistic (Zalesky et al. 2010). Edges with p under 0.001 and
the same sign are joined where they share a region. A component's `p_fwe` compares its number of
edges with each draw's largest, of either sign. It speaks for the component, not for any one
edge.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.stats import false_discovery_control

from bids_app.evaluation.statistics import familywise
from bids_app.evaluation.statistics.linear import Design, Model, Tests
from bids_app.evaluation.statistics.observations import Observations
from bids_app.networks.method import Networks
from bids_app.networks.packed import PackedNetworks, edges_of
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
    """The tests of one method's networks. A table that does not apply has no columns."""
    design = who.design
    edge_regions = np.array(np.triu_indices(len(regions), 1))  # 2 x edges
    edges = _edge_values(networks)
    names = regions["name"].astype(str).to_numpy()

    model, tests, null = _test(design, who.mean(edges), permutations, seed, edge_regions)
    edge_tests = pd.DataFrame(
        {"region_a": names[edge_regions[0]], "region_b": names[edge_regions[1]]}
    ).join(_table(design, tests, null))
    components = pd.DataFrame()
    if null:
        component_numbers, components = familywise.components(model, tests, edge_regions, null)
        edge_tests["component"] = pd.Series(component_numbers, dtype="Int64")

    network_tests = pd.DataFrame()
    if modules := modules_of(regions):
        pairs, mean_edges = _between_networks(edges, modules, edge_regions)
        _, tests, null = _test(design, who.mean(mean_edges), permutations, seed)
        network_tests = pairs.join(_table(design, tests, null))
    return Differences(edge_tests, components, network_tests)


def _edge_values(networks: Networks) -> Floats:
    """Samples x edges, read in batches so that the full matrices are never all in memory."""
    if isinstance(networks, PackedNetworks):
        return networks.edges
    stacks = (networks[batch] for batch in batches(len(networks), SAMPLES_AT_ONCE))
    return np.concatenate([edges_of(stack) for stack in stacks])


def _test(
    design: Design,
    measures: Floats,
    permutations: int,
    seed: int,
    edge_regions: Indices | None = None,
) -> tuple[Model, Tests, familywise.Null | None]:
    model = design.model(measures)
    if not permutations or not model.df:
        return model, model.test(measures), None
    scores = np.zeros((design.groups[-1] + 1, model.n_contrasts, measures.shape[1]), np.float32)
    tests = model.test(measures, scores)
    return model, tests, familywise.flip(model, scores, permutations, seed, edge_regions)


def _table(design: Design, tests: Tests, null: familywise.Null | None) -> pd.DataFrame:
    table = pd.DataFrame({"n": tests.n.astype(int), "effect": tests.effect})
    if design.is_t_test:
        table["t"] = tests.t
    else:
        table["t"] = np.nan
        table["f"] = tests.f
    table["df"] = tests.df
    table["p"] = tests.p
    tested = ~np.isnan(tests.p)
    q_values = tests.p.copy()
    q_values[tested] = false_discovery_control(tests.p[tested])
    table["q"] = q_values
    if null:
        table["p_fwe"] = familywise.familywise_p(tests, null)
    return table


def _between_networks(
    edges: Floats, modules: list[str], edge_regions: Indices
) -> tuple[pd.DataFrame, Floats]:
    """A table of the pairs of the atlas's networks, and the mean edge in each: samples x pairs."""
    module_codes, names = pd.factorize(np.array(modules))
    lower, higher = np.sort(module_codes[edge_regions], axis=0)
    pair_codes, edge_pairs = np.unique(lower * len(names) + higher, return_inverse=True)
    n_edges = len(edge_pairs)
    membership = csr_array((np.ones(n_edges, edges.dtype), (np.arange(n_edges), edge_pairs)))

    missing = np.isnan(edges)
    pair_sizes = np.bincount(edge_pairs, ~missing.all(axis=0)).astype(int)
    n_known = pair_sizes
    if missing.any():
        n_known = np.bincount(edge_pairs) - (csr_array(missing) @ membership).toarray()
    # Each edge is centred first, or a missing strong edge would look like a weak network.
    centred = np.where(missing, 0, edges)
    centred -= centred.sum(axis=0) / np.maximum(len(edges) - missing.sum(axis=0), 1)
    centred[missing] = 0
    sums = np.concatenate(
        [centred[batch] @ membership for batch in batches(len(edges), SAMPLES_AT_ONCE)]
    )

    first, second = np.divmod(pair_codes, len(names))
    pairs = pd.DataFrame(
        {"network_a": names[first], "network_b": names[second], "edges": pair_sizes}
    )
    return pairs, sums / np.where(n_known, n_known, np.nan)
