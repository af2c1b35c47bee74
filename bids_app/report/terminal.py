"""The results in a few lines of text, for someone who copies a score and opens no report."""

from collections.abc import Iterator

import pandas as pd

from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report import matching, transfer, variation, verdicts
from bids_app.report.findings import Findings
from bids_app.report.sections.answer import model_to_apply
from bids_app.report.sections.concerns import raised

SHOWN = ("accuracy", "auc", "sensitivity", "specificity", "brier", "mae", "r", "p_value")


def summary_text(results: Results, about: Provenance) -> str:
    findings = Findings(results, about)
    lines = []
    if findings.is_external:
        lines += transfer.verdicts(findings)
    lines.append(_scores(findings))
    if findings.matched_on:
        lines.append(matching.explanation(findings))
    robustness = [
        variation.between_repeats(findings, findings.lead),
        verdicts.specifications_verdict(findings),
        verdicts.learning_verdict(findings),
    ]
    lines += filter(None, robustness)
    if "positive_class" in results.summary:
        lines.append(f"The positive class is {results.summary['positive_class']}.")
    if not findings.is_external:
        lines += _advice(findings)
    if concerns := serious_concerns(results, about):
        lines += ["", "Before you trust it:", *(f"- {concern}" for concern in concerns)]
    return "\n".join(lines)


def serious_concerns(results: Results, about: Provenance) -> list[str]:
    concerns = raised(Findings(results, about))
    return [f"{concern.title} {concern.text}" for concern in concerns if concern.serious]


def _scores(findings: Findings) -> str:
    """The row to report comes first."""
    metrics, headline = findings.results.metrics, findings.headline
    metrics = metrics[~metrics["method"].isin(findings.pooled_baselines)]
    metrics = metrics.sort_values("method", key=lambda name: name != findings.lead, kind="stable")
    shown = metrics[["method", "n", headline]].copy()
    if f"{headline}_low" in metrics:
        shown["95% interval"] = [
            f"{low:.3f} to {high:.3f}" if pd.notna(low) else "n/a"
            for low, high in zip(
                metrics[f"{headline}_low"], metrics[f"{headline}_high"], strict=True
            )
        ]
    for name in SHOWN:
        if name in metrics and metrics[name].notna().any():
            shown[name] = metrics[name]
    return shown.to_string(
        index=False,
        na_rep="n/a",
        float_format="{:.3f}".format,
        formatters={"p_value": "{:.3g}".format},
    )


def _advice(findings: Findings) -> Iterator[str]:
    lead, summary = findings.lead, findings.summary
    why = (
        ": the top single method, picked after the fact, is optimistic"
        if summary["combined"]
        else ""
    )
    yield f"Report the row '{lead}'{why}."
    has_own_model = lead != "best" and lead not in summary.get("unsavable", ())
    yield f"For new data, use model-{lead}." if has_own_model else model_to_apply(findings)
    if summary["combined"] and has_own_model:
        yield f"The model behind the row 'best' is model-{summary.get('best_method')}."
