"""The report of one analysis, or of a saved model's test on new people."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report import provenance
from bids_app.report.figures import drawn_page
from bids_app.report.findings import Findings
from bids_app.report.page import Section
from bids_app.report.sections import (
    answer,
    clinical,
    cohort,
    concerns,
    differences,
    external,
    features,
    networks,
    predictions,
    quality,
    sample_size,
    scores,
    specifications,
    tuning,
)

Sections = tuple[Callable[[Findings], Section], ...]

_SECTIONS: Sections = (
    answer.section,
    concerns.section,
    cohort.section,
    quality.section,
    scores.section,
    predictions.section,
    specifications.section,
    sample_size.section,
    sample_size.learning_curve,
    clinical.added_value,
    clinical.subgroups,
    networks.section,
    differences.section,
    features.section,
    tuning.sensitivity,
    tuning.robustness,
)


@dataclass(frozen=True)
class GroupReport:
    html: str
    figures: dict[str, bytes]  # by file name


def group_report(
    results: Results,
    about: Provenance,
    formats: Sequence[str] = ("svg",),
    pages: Mapping[str, str] | None = None,
) -> GroupReport:
    """`pages` gives the URL of each participant's own report, by `participant_id`."""
    findings = Findings(results, about, pages)
    builders: Sections
    if findings.is_external:
        builders, title, kind = external.SECTIONS, external.title(findings), "External validation"
    else:
        builders, title, kind = _SECTIONS, answer.title(findings), "Group report"
    sections = [section for build in builders if (section := build(findings)).blocks]
    sections += provenance.sections(about, results)
    subtitle = provenance.subtitle(kind, about)
    return GroupReport(*drawn_page(title, subtitle, sections, formats))
