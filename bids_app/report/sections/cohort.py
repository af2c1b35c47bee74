"""Who was analysed, and who was excluded."""

from bids_app.report import plots
from bids_app.report.findings import Findings, people_in
from bids_app.report.page import Absent, Block, Cell, Figure, Section, Table, Text
from bids_app.report.sections.demographics import table_one
from bids_app.report.words import count_cell, counted, listed, number_cell, plain, value_of

BOXES = "Boxes show the median and interquartile range, and lines the full range."
MOST_ROWS = 3000  # of a list of scans; the tables on disk have them all


def section(findings: Findings, counts: Table | None = None) -> Section:
    """`counts` takes the place of the usual table of sample sizes."""
    blocks = [
        Text(_overview(findings)),
        counts or _counts(findings),
        *table_one(findings),
        *_flow(findings),
        *_by_site(findings),
        _exclusions(findings),
        _scans(findings),
    ]
    return Section("cohort", "Participants", blocks)


def _overview(findings: Findings) -> str:
    n_analysed, n_unusable = findings.people()
    n_lost = len(_lost(findings))
    found = counted(n_analysed + n_lost, "participant")
    if not n_lost:
        said = f"All {found} with data were analysed."
    else:
        unwanted = "as ineligible" if findings.is_external else "by your selection"
        reasons = {unwanted: n_lost - n_unusable, "for unusable scans or labels": n_unusable}
        why = listed(
            f"{'all' if count == n_lost > 1 else format(count, ',')} {reason}"
            for reason, count in reasons.items()
            if count
        )
        said = f"Of {found} with data, {n_analysed:,} were analysed and {n_lost:,} excluded: {why}."
    pairs = zip(findings.class_codes, findings.classes, strict=True)
    if renamed := [f"{code} for {name}" for code, name in pairs if code != name]:
        said += f" The tables on disk keep your codes: {listed(renamed)}."
    return said


def _lost(findings: Findings, of_class: str | None = None) -> set[str]:
    """Everyone with no scan in the analysis, whatever the reason, as the flow counts them."""
    return people_in(findings.left_out, of_class) - people_in(findings.samples, of_class)


def _flow(findings: Findings) -> list[Block]:
    if (flow := findings.results.flow).empty:
        return []
    sizes = {name: findings.people(name)[0] for name in findings.classes}
    caption = (
        "From the data found to the sample analysed. A participant with several scans is counted "
        "under the reason for which their last one was excluded."
    )
    return [Figure("flow", "Flow of participants", caption, lambda: plots.plot_flow(flow, sizes))]


def _by_site(findings: Findings) -> list[Block]:
    samples, target = findings.samples, findings.target
    several = len(findings.sites) > 1
    if findings.regress:
        table = samples if several else samples.assign(site="All scans")
        figure = Figure(
            "target_by_site" if several else "target",
            f"Distribution of {target}" + " by site" * several,
            f"Each dot is a scan. {BOXES}"
            + " If the boxes lie far apart, site alone predicts the target." * several,
            lambda: plots.plot_distribution(table, "true", "site", label=target),
        )
        return [figure]
    if not several:
        return [Absent("There is no breakdown by site: there is one site, or none was given.")]
    caption = (
        "The number of scans analysed at each site. If the proportions differ much between sites, "
        "a model can score well just by recognising the site."
    )
    title = "Classes by site"
    return [Figure("classes_by_site", title, caption, lambda: plots.plot_classes_by_site(samples))]


def _counts(findings: Findings) -> Table:
    samples = findings.samples
    sizes = [
        (name, findings.people(name)[0], (samples["true"] == name).sum(), _lost(findings, name))
        for name in findings.classes
    ]
    everyone_lost = _lost(findings)
    unclassified = everyone_lost.difference(*(lost for *_, lost in sizes))
    if sizes and unclassified:
        sizes.append(("Other or unknown", 0, 0, unclassified))
    sizes.append(("All", findings.people()[0], len(samples), everyone_lost))
    rows = [
        [Cell(name), *map(count_cell, (people, scans, len(lost)))]
        for name, people, scans, lost in sizes
    ]
    return Table(
        "counts",
        "Sample size",
        "A scan is one session and task of one participant, with its runs concatenated. A "
        "participant counts as excluded if none of their scans was analysed, for any reason.",
        ["Sample" if findings.regress else "Class", "Participants", "Scans", "Excluded"],
        rows,
    )


def _exclusions(findings: Findings) -> Block:
    table = findings.results.exclusions
    table = table.reindex(columns=["participant_id", "true", "file", "reason"])
    if table.empty:
        return Absent("No scan was excluded.")
    return Table(
        "exclusions",
        f"Exclusions and their reasons ({len(table):,})",
        "All exclusions were made before the data were split. exclusions.tsv has the full list.",
        ["Participant", "Target" if findings.regress else "Class", "File", "Reason"],
        [
            [findings.participant(name), *(Cell(plain(value)) for value in rest)]
            for name, *rest in table.head(MOST_ROWS).itertuples(index=False)
        ],
        folded=len(table) > 8,
        printed=len(table) <= 40,
    )


def _scans(findings: Findings) -> Table:
    table = findings.results.quality
    texts = {"session_id": "Session", "task": "Task", "site": "Site"}
    texts = {name: title for name, title in texts.items() if table[name].nunique() > 1}
    texts |= {} if findings.regress else {"true": "Class"}
    numbers = {"true": "Target"} if findings.regress else {}
    numbers |= {
        "mean_fd": "Mean FD (mm)",
        "volumes": "Volumes",
        "missing_regions": "Missing regions",
    }
    numbers = {
        name: t for name, t in numbers.items() if name in table and table[name].notna().any()
    }
    rows = [
        [
            findings.participant(row["participant_id"]),
            *(Cell(plain(row[name])) for name in texts),
            *(number_cell(value_of(row, name)) for name in numbers),
        ]
        for _, row in table.head(MOST_ROWS).iterrows()
    ]
    linked = any(row[0].link for row in rows)
    pages = (
        "Click a participant to open their quality report."
        if linked
        else "For a quality report on each participant, run the participant level, and then this "
        "command with --reports-only."
    )
    return Table(
        "scans",
        f"Scans analysed ({len(table):,})" + ", with links to participant reports" * linked,
        f"{pages} quality.tsv has the full list.",
        ["Participant", *texts.values(), *numbers.values()],
        rows,
        folded=True,
        printed=False,
    )
