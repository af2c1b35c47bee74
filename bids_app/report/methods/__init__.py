"""The methods text, with its references. It says only what the records show to have run."""

import re
from itertools import chain

from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.findings import Findings
from bids_app.report.methods import (
    data,
    external,
    matching,
    model,
    participants,
    robustness,
    statistics,
)
from bids_app.report.methods.references import Bibliography
from bids_app.report.page import Citable

TO_ADD = (
    "The TRIPOD+AI checklist (Collins et al. 2024, BMJ 385:e078378) also asks for what fbnclass "
    "cannot know: the setting and dates of recruitment, eligibility criteria, how and by whom the "
    "outcome was assessed, MRI acquisition, how the sample size was chosen, ethical approval, "
    "funding, and the availability of the data."
)
# Whatever Markdown would read as markup, maths or HTML.
_MARKUP = re.compile(r"[\\`*$~]|<(?=\S)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[])")


def methods_markdown(about: Provenance, results: Results | None = None) -> str:
    text = methods_text(about, results)
    lines = ["# Methods"]
    for heading, paragraph in text.paragraphs.items():
        lines += [f"## {heading}", paragraph]
    if text.references:
        lines += ["## References"]
        lines += [f"[{number}] {work}" for number, work in enumerate(text.references, 1)]
    if results:
        lines += ["## Still to add", TO_ADD]
    escaped = (_MARKUP.sub(r"\\\g<0>", " ".join(line.split())) for line in lines)
    return "\n\n".join(escaped) + "\n"


def methods_text(about: Provenance, results: Results | None = None) -> Citable:
    cite = Bibliography()
    parts = {"Data and networks": data.sentences(about, results.summary if results else None, cite)}
    if results:
        findings = Findings(results, about)
        parts["Participants"] = participants.sentences(findings)
    if results and findings.is_external:
        parts["External validation"] = chain(
            external.sentences(findings), matching.sentences(findings, cite)
        )
    elif results:
        parts |= {
            "Prediction model": model.sentences(findings, cite),
            "Validation": statistics.validation(findings, cite),
            "Statistical analysis": chain(
                statistics.sentences(findings, cite), robustness.sentences(findings)
            ),
        }
    return Citable({heading: " ".join(part) for heading, part in parts.items()}, cite.references)
