"""Whether the target goes together with site or with head motion."""

from math import nan

import pandas as pd
from scipy.stats import chi2_contingency, kruskal, spearmanr

from bids_app.report.findings import Findings


def site_p(findings: Findings) -> float:
    """Pearson's chi-squared test of class by site; Kruskal-Wallis for a numeric target."""
    people = findings.samples.drop_duplicates(["participant_id", "site", "true"])
    if findings.regress:
        return _kruskal(people["true"], people["site"])
    counts = pd.crosstab(people["site"], people["true"]).to_numpy()
    if min(counts.shape) < 2:
        return nan
    return float(chi2_contingency(counts, correction=False).pvalue)


def motion_p(findings: Findings) -> float:
    """Kruskal-Wallis on mean FD by class; Spearman's test for a numeric target."""
    people = findings.samples.groupby(["participant_id", "true"], as_index=False)["mean_fd"].mean()
    people = people.dropna()
    if not findings.regress:
        return _kruskal(people["mean_fd"], people["true"])
    if people["mean_fd"].nunique() < 2 or people["true"].nunique() < 2:
        return nan
    return float(spearmanr(people["mean_fd"], people["true"]).pvalue)


def _kruskal(values: "pd.Series[float]", groups: "pd.Series[str]") -> float:
    if groups.nunique() < 2 or values.nunique() < 2:
        return nan
    by_group = [members.to_numpy() for _, members in values.groupby(groups)]
    return float(kruskal(*by_group).pvalue)
