"""The last stage: draws a finished analysis from its saved tables, and prints its outcome."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from bids_app.errors import NoInput
from bids_app.outputs.analysis import AnalysisFolder
from bids_app.outputs.files import text_bytes, write
from bids_app.parallel import prepare_aside, run_prepared
from bids_app.records.provenance import Provenance
from bids_app.records.results import Results
from bids_app.report.findings import Findings
from bids_app.report.methods import methods_markdown
from bids_app.report.sections.answer import model_to_apply
from bids_app.report.sections.concerns import raised
from bids_app.workflows.links import REPORT, link_back, participant_pages, url
from bids_app.workflows.settings import Running, Settings

SHOWN = (
    "balanced_accuracy",
    "accuracy",
    "auc",
    "sensitivity",
    "specificity",
    "brier",
    "mae",
    "r2",
    "r",
)


def report(folder: AnalysisFolder, running: Running) -> int:
    """The results are safe on disk before any drawing starts."""
    record = folder.record()
    results = folder.results()
    methods = text_bytes(methods_markdown(record["about"], results))
    root, formats = folder.root, running.figure_formats
    kinds = {Path(name).suffix[1:] for name in record.get("report", ())}
    drawn = kinds >= {"html", *formats} and folder.is_drawn(REPORT)
    if running.no_reports and not drawn:
        if "html" in kinds or not folder.is_drawn("methods.md"):
            folder.replace_report({"methods.md": methods})
    elif running.reports_only or not drawn:
        pages = participant_pages(root, record["about"])
        urls = {name: url(page, folder.path) for name, page in pages.items()}
        files = run_prepared(report_files, results, record["about"], formats, urls)
        folder.replace_report({"methods.md": methods, **files})
        link_back(root, pages.values())
    write({root / "logs" / "CITATION.md": methods})
    print("", _scores(results), *_advice(Findings(results, record["about"])), "", sep="\n")
    print(f"Results: {folder.path}" if running.no_reports else f"Report: {folder.path / REPORT}")
    return 0


def redraw(folder: AnalysisFolder, settings: Settings) -> int:
    """The analysis that the options name or, where they name none, every one."""
    finished = [
        path for path in sorted(folder.path.parent.glob("*")) if AnalysisFolder(path).record()
    ]
    named = settings.typed & {*settings.options(), "analysis_name"}
    chosen = [path for path in finished if path == folder.path or not named]
    if not chosen:
        others = f"--analysis-name one of {', '.join(path.name for path in finished)}"
        raise NoInput(
            f"There is no finished analysis in {folder.path} to redraw. "
            + (f"Give {others}." if finished else "Run it without --reports-only first.")
        )
    for path in chosen:
        with (each := AnalysisFolder(path)).claimed():
            report(each, settings.running)
    return 0


def _scores(results: Results) -> str:
    metrics, summary = results.metrics, results.summary
    metrics = metrics.sort_values(
        "method", key=lambda name: name != summary["reported"], kind="stable"
    )
    positive = f"\nThe positive class is {summary.get('positive_class')}."
    return metrics_table(metrics, summary["headline"]) + positive * ("positive_class" in summary)


def metrics_table(metrics: pd.DataFrame, headline: str) -> str:
    shown = pd.DataFrame({"method": metrics["method"], "n": metrics["n"]})
    shown[headline] = metrics[headline]
    if f"{headline}_low" in metrics:
        ends = zip(metrics[f"{headline}_low"], metrics[f"{headline}_high"], strict=True)
        shown["95% interval"] = [f"{a:.3f} to {b:.3f}" if pd.notna(a) else "n/a" for a, b in ends]
    for name in (*SHOWN, "p_value"):
        if name in metrics and metrics[name].notna().any():
            shown[name] = metrics[name]
    small = {"p_value": "{:.3g}".format}
    return shown.to_string(
        index=False, na_rep="n/a", float_format="{:.3f}".format, formatters=small
    )


def _advice(findings: Findings) -> Iterator[str]:
    """What must reach someone who copies a score from the terminal, and opens no report."""
    lead, several = findings.lead, findings.summary["combined"]
    why = ": the top single method, picked after the fact, is optimistic" if several else ""
    yield f"Report the row '{lead}'{why}."
    yield model_to_apply(findings) if lead == "best" else f"For new data, use model-{lead}."
    if several and lead != "best":
        yield f"The model behind the row 'best' is model-{findings.summary.get('best_method')}."
    if serious := [concern for concern in raised(findings) if concern.serious]:
        yield "\nBefore you trust it:"
        yield from (f"- {concern.title} {concern.text}" for concern in serious)


def prepare_report(running: Running, *, brains: bool = False) -> None:
    """The plotting libraries take half a second to load, which can pass during the analysis."""
    if not running.no_reports:
        prepare_aside(partial(_load_plots, brains))


def _load_plots(brains: bool) -> None:
    from bids_app.report import figures, group  # noqa: F401
    from bids_app.report.plots.connections import outlines

    figures.warm_up()
    if brains:
        outlines()


def report_files(
    results: Results, about: Provenance, formats: Sequence[str], pages: dict[str, str]
) -> dict[str, bytes]:
    from bids_app.report.group import group_report  # and so matplotlib

    page = group_report(results, about, formats, pages)
    figures = {f"figures/{name}": data for name, data in page.figures.items()}
    return {**figures, REPORT: text_bytes(page.html)}
