"""The specification curve and the learning curve."""

from collections.abc import Iterator

from bids_app.records.results import CHOICES
from bids_app.report.findings import Findings
from bids_app.report.words import listed


def sentences(findings: Findings) -> Iterator[str]:
    table = findings.results.specifications
    if len(table):
        varied = listed(words for choice, words in CHOICES.items() if table[choice].nunique() > 1)
        yield (
            f"All {len(table)} specifications (choices of {varied}) were tested on the same "
            "splits. The effect of each choice was the mean difference between specifications that "
            "were otherwise alike, tested by a paired bootstrap with Holm's adjustment."
        )
    curve = findings.results.learning_curve
    if len(curve):
        shares = listed(f"{share:.0%}" for share in curve["share"].unique() if share < 1)
        yield (
            f"For a learning curve, every step was refitted on random subsets ({shares}) of each "
            "training set and tested on the same held-out participants. Each subset was compared "
            "with the whole training set by a paired bootstrap."
        )
