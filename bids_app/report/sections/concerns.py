"""Anything that should worry the reader, the serious first."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bids_app.report import transfer
from bids_app.report.confounding import motion_p, site_p
from bids_app.report.findings import SIGNIFICANT, Findings, rows_of
from bids_app.report.matching import confounds
from bids_app.report.page import Block, Concern, Notes, Section, Text
from bids_app.report.regions import region_label
from bids_app.report.rows import label
from bids_app.report.words import (
    class_name,
    counted,
    fixed,
    listed,
    number,
    p_is,
    percent,
    plain,
    value_of,
)

MANY_EXCLUDED = 0.1  # of everyone, or of one class
MANY_TIED = 0.25  # of the scans; among strangers, under a tenth look alike
LITTLE_OVERLAP = 0.5  # the effective sample's share of the scans
FEW_PEOPLE = 15  # in a class
MOTION_EXCESS, LEAST_MOTION_SHARE = 2, 0.005  # of edges' variance: times chance, and outright
SITE_LIFT = 0.05  # of the pooled AUC over the within-site one


def raised(findings: Findings) -> list[Concern]:
    checks = (
        _protocol,
        transfer.concerns,
        _site,
        _motion,
        _overlap,
        _edges,
        _baselines,
        _exclusions,
        _size,
        _fits,
        _grids,
    )
    return sorted((c for check in checks for c in check(findings)), key=lambda c: not c.serious)


def section(findings: Findings) -> Section:
    found = raised(findings)
    blocks: list[Block] = [Text(_overview(found)), *found]
    notices = [*findings.about.get("notices", []), *findings.summary.get("notices", [])]
    if notices:
        blocks.append(Notes(list(dict.fromkeys(notices))))
    return Section("concerns", "Before you trust it", blocks)


def _overview(found: list[Concern]) -> str:
    n_serious = sum(concern.serious for concern in found)
    n_minor = len(found) - n_serious
    if not found:
        return "The automatic checks raised no warnings."
    serious = counted(n_serious, "serious warning") if n_serious else "no serious warnings"
    minor = f", and {counted(n_minor, 'minor one')}" if n_minor else ""
    return f"The automatic checks raised {serious}{minor}."


def _protocol(findings: Findings) -> Iterator[Concern]:
    if findings.summary.get("as_published"):
        yield Concern(
            "These scores may be too high (--as-published).",
            "Scans of one participant could fall in both the training and the test set, and "
            "methods that learn from the cohort saw the test scans. Use this only to compare with "
            "papers that did the same; run again without it to estimate performance on new data.",
        )
    if findings.is_external or not findings.about.get("labels", {}).get("one_person_per_file"):
        return
    risk = "Someone with two files may be in both training and test sets, which biases the scores."
    if findings.screened:
        risk = (
            "Files that look like one person's, by name or by connectivity, were kept on the same "
            "side of every split, but that check can miss some."
        )
    groups = findings.summary.get("groups")
    tied = groups["by_name"] + groups["by_data"] if groups else 0
    yield Concern(
        "Each file was taken to be a different person.",
        f"The labels do not say whose each file is. {risk} If anyone has several, give a table "
        "with the columns file and participant_id, or name that column with --participant-column.",
        serious=not findings.screened or tied > MANY_TIED * findings.summary["n_samples"],
    )


def _site(findings: Findings) -> Iterator[Concern]:
    if findings.target_column == findings.about.get("labels", {}).get("site_column"):
        return
    if findings.sites == ["n/a"]:
        likely = findings.about.get("labels", {}).get("likely_site_columns", [])
        hint = f" Likely columns: {listed(likely)}." if likely else ""
        yield Concern(
            "Site was not checked.",
            "No site was given. If the scans come from several scanners, name that column of "
            f"the labels table with --site-column.{hint}",
            serious=bool(likely),
        )
        return
    if "site" in findings.matched_on:
        return
    if (p := site_p(findings)) < SIGNIFICANT:
        what = f"{findings.target} differs" if findings.regress else "The class proportions differ"
        advice = "A model can then score well by recognising the scanner. Add site to --match."
        yield Concern(
            "The target is confounded with site.", f"{what} by site ({p_is(p)}). {advice}"
        )
    pooled, within = (findings.score(findings.lead, name)[0] for name in ("auc", "within_site_auc"))
    if pooled - within > SITE_LIFT:
        yield Concern(
            "The score is lower within sites.",
            f"The AUC is {fixed(pooled, 3)} overall but {fixed(within, 3)} within sites, so "
            "part of it comes from differences between the sites.",
        )


def _motion(findings: Findings) -> Iterator[Concern]:
    if findings.samples["mean_fd"].isna().all():
        yield Concern(
            "Head motion was not checked.",
            "The data came with no motion estimates. If the labels table holds mean framewise "
            "displacement, name its column with --motion-column.",
            serious=False,
        )
    elif "motion" not in findings.matched_on and (p := motion_p(findings)) < SIGNIFICANT:
        if findings.regress:
            what = f"Head motion varies with {findings.target} (Spearman {p_is(p)})."
        else:
            medians = listed(
                f"{number(median)} mm in {class_name(name)}"
                for name, median in findings.samples.groupby("true")["mean_fd"]
                .median()
                .dropna()
                .items()
            )
            what = (
                f"Mean framewise displacement has a median of {medians} (Kruskal-Wallis {p_is(p)})."
            )
        yield Concern(
            "The target is confounded with head motion.",
            f"{what} Motion alters connectivity, so the model may be detecting movement. Add "
            "motion to --match.",
        )


def _overlap(findings: Findings) -> Iterator[Concern]:
    row = findings.row(findings.lead)
    n, n_effective = value_of(row, "n"), value_of(row, "n_effective")
    if n_effective < LITTLE_OVERLAP * n:
        yield Concern(
            "Few of the scans can be compared.",
            f"The classes differ so much in {confounds(findings)} that the score rests on an "
            f"effective sample of {n_effective:,.0f} out of {n:,.0f}. It describes people like "
            "those, and may not hold for the others.",
        )


def _edges(findings: Findings) -> Iterator[Concern]:
    # Pearson correlation shows the effect of motion most plainly.
    methods = findings.network_methods
    if not methods:
        return
    method = min(methods, key=lambda name: findings.details(name)["network_method"] != "pc")
    rows = rows_of(findings.results.motion, method)
    people = findings.samples.dropna(subset="mean_fd")["participant_id"].nunique()
    if not rows["edges"].sum() or people < 4:
        return
    # By chance alone, the mean of r squared is 1 / (n - 1).
    found, chance = np.average(rows["r"] ** 2, weights=rows["edges"]), 1 / (people - 1)
    if found > MOTION_EXCESS * chance and found > LEAST_MOTION_SHARE:
        yield Concern(
            "Connectivity is related to head motion.",
            f"Motion accounts for {percent(found)} of an average connection's variance "
            f"({method}), compared with {percent(chance)} by chance. Stronger "
            "denoising may help.",
            serious=False,
        )


def _baselines(findings: Findings) -> Iterator[Concern]:
    for name in filter(findings.beats_chance, findings.confounds):
        (_, low, high), to_beat = findings.score(findings.lead), findings.score(name)[0]
        verdict = "do worse" if high < to_beat else "are not clearly better"
        verdict = "do better" if low > to_beat else verdict
        yield Concern(
            f"The target can be predicted from {label(name)}.",
            f"Without connectivity, the {findings.metric.name} is {findings.stated(name)}. That, "
            f"rather than chance, is the score to beat; the networks {verdict}.",
        )


def _exclusions(findings: Findings) -> Iterator[Concern]:
    kept, lost = findings.people()
    counts = {name: findings.people(name) for name in findings.classes}
    shares = {name: gone / (gone + left) for name, (left, gone) in counts.items() if gone}
    if max([lost / (kept + lost), *shares.values()]) > MANY_EXCLUDED:
        each = listed(
            f"{percent(share, 0)} of {class_name(name)}" for name, share in shares.items()
        )
        yield Concern(
            "Many participants were excluded.",
            f"{_of_those_selected(findings)}{lost:,} of {kept + lost:,} were excluded. "
            + f"That is {each}. " * bool(each)
            + "The result may not generalise to people like them. See the reasons below.",
        )
    if dropped := findings.summary.get("dropped_regions"):
        yield Concern(
            f"{counted(len(dropped), 'region')} excluded for everyone.",
            f"Too many scans have no signal in {listed(map(region_label, dropped), most=12)}.",
            serious=False,
        )


def _of_those_selected(findings: Findings) -> str:
    """The flow of participants counts the others too."""
    return "Among those selected, " if len(findings.left_out) > len(findings.excluded) else ""


def _size(findings: Findings) -> Iterator[Concern]:
    samples, of_test_set = findings.samples, "test_set" in findings.summary
    if of_test_set:
        samples = samples[
            samples["participant_id"].isin(findings.results.predictions["participant_id"])
        ]
    if findings.regress:
        count = samples["participant_id"].nunique()
        who = "The test set" if of_test_set else "The analysis"
    else:
        sizes = samples.groupby("true")["participant_id"].nunique()
        count, who = int(sizes.min()), f"The smallest class ({sizes.idxmin()})"
        who += " of the test set" if of_test_set else ""
    if count < FEW_PEOPLE * (2 if findings.regress else 1):
        yield Concern(
            "The sample is small.",
            f"{who} has only {counted(count, 'participant')}. Scores from so few are "
            "imprecise: rely on the confidence interval, and confirm the result in new data.",
        )


def _fits(findings: Findings) -> Iterator[Concern]:
    stopped = "The last iteration was used, and may be inexact."
    for key, title, consequence in (
        ("unconverged_networks", "Some networks did not converge.", stopped),
        ("unconverged_fits", "Some classifier fits did not converge.", stopped),
        (
            "empty_folds",
            "In some folds no feature was selected.",
            "Everyone in such a fold got the same prediction. There may be little signal, or the "
            "selection may be too strict.",
        ),
    ):
        counts = {name: findings.details(name).get(key) for name in findings.network_methods}
        if where := [f"{count:,} for {name}" for name, count in counts.items() if count]:
            yield Concern(title, f"Number affected: {listed(where)}. {consequence}")


def _grids(findings: Findings) -> Iterator[Concern]:
    edges = []
    for method in findings.network_methods:
        rows = rows_of(findings.results.sensitivity, method)
        peaks = rows[rows["score"] == rows["score"][rows["suggested"].astype(bool)].max()]
        for name in findings.searched(method):
            tried = np.unique(pd.to_numeric(rows[name], errors="coerce").dropna())
            # With two values either is at an edge, and a tie further in is no peak at the edge.
            for end, value in zip(("lowest", "highest"), [*tried[:1], *tried[-1:]], strict=False):
                if len(tried) > 2 and len(peaks) and (peaks[name] == value).all():
                    owner = "" if name.startswith(f"{method}.") else f" for {method}"
                    edges.append(f"{name} = {plain(value)}{owner} (the {end} tried)")
    if edges:
        yield Concern(
            "The best setting is at the edge of the grid.",
            f"The score peaked at {listed(edges)}. A better value may lie outside: widen it "
            "with --param. This does not inflate the scores.",
        )
