"""What an edge's weight means under each network method, for captions."""

from typing import NamedTuple


class Meaning(NamedTuple):
    label: str  # for a colour bar
    sentence: str
    node: str = "Region"


def _regression(penalty: str) -> Meaning:
    return Meaning(
        "Regression weight",
        "Each cell is the weight of one region in a regression of another on all the rest, "
        f"averaged over both directions. {penalty}",
    )


_MEANINGS = {
    "pc": Meaning(
        "Correlation (r)", "Each cell is the Pearson correlation between two regions' time series."
    ),
    "logeuclid": Meaning(
        "Log-Euclidean weight",
        "Each cell is an entry of the matrix logarithm of the regularised correlation matrix. "
        "Values are smaller than correlations, since indirect connections are discounted.",
    ),
    "tangent": Meaning(
        "Deviation from the reference",
        "Each cell is a deviation from the cohort's mean connectivity, in the tangent space. A "
        "negative value means weaker than in the cohort, not anticorrelated, and the mean over "
        "all scans is close to 0.",
    ),
    "partial": Meaning(
        "Partial correlation",
        "Each cell is the correlation between two regions, controlling for all the others.",
    ),
    "glasso": Meaning(
        "Partial correlation",
        "Each cell is the correlation between two regions, controlling for all the others. The "
        "graphical lasso sets weak ones to 0.",
    ),
    "thofc": Meaning(
        "Similarity of profiles (r)",
        "Each cell is the correlation between two regions' connectivity profiles: it is high when "
        "they connect to the rest of the brain in the same way.",
    ),
    "ahofc": Meaning(
        "Similarity of profiles (r)",
        "Each cell is the correlation between one region's ordinary connectivity profile and the "
        "other's high-order profile, averaged over both directions.",
    ),
    "dhofc": Meaning(
        "Correlation (r)",
        "Rows and columns are clusters of edges, not regions. Each cell is the correlation between "
        "two clusters' sliding-window connectivity over time.",
        "Cluster",
    ),
    "dfcvar": Meaning(
        "SD of windowed correlation",
        "Each cell is the standard deviation of two regions' correlation across sliding windows. "
        "It shows how much a connection varies, not how strong it is.",
    ),
    "sr": _regression("Most weights are 0 in any one scan."),
    "wsr": _regression("Weakly correlated pairs are penalised most."),
    "sgr": _regression("Pairs with similar correlations are kept or dropped together."),
    "wsgr": _regression("Weakly correlated pairs are penalised most, singly and in groups."),
    "slr": _regression("The weights are sparse and of low rank, which favours modules."),
    "lslrsr": _regression("The weights are sparse and of low rank; negative ones are set to 0."),
    "gsr": _regression("All scans share the same non-zero edges."),
    "ssgsr": _regression(
        "Scans share their non-zero edges, and similar scans get similar weights."
    ),
    "fbnss": _regression("Volumes that fit poorly are discarded, and most weights are 0."),
    "fbnmr": _regression("The weights are sparse, and of low rank within the atlas's modules."),
}
AS_GIVEN = Meaning("Edge weight", "Each cell is the weight of the edge between two regions.")


def meaning_of(method: str) -> Meaning:
    return _MEANINGS.get(method, AS_GIVEN)
