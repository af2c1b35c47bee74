"""The last stage: draws a finished analysis from its saved tables, and prints its outcome."""

from pathlib import Path

from bids_app.errors import NoInput
from bids_app.outputs.analysis import AnalysisFolder
from bids_app.outputs.dataset import SUPERSEDED
from bids_app.outputs.files import write
from bids_app.records.notice import log_result
from bids_app.report.files import METHODS, REPORT, methods_file, report_files
from bids_app.report.terminal import summary_text
from bids_app.workflows.links import link_back, participant_pages, url
from bids_app.workflows.settings import Running, Settings


def report(folder: AnalysisFolder, running: Running) -> int:
    """The results are safe on disk before any drawing starts."""
    record, results = folder.record(), folder.results()
    about, formats = record["about"], running.figure_formats
    methods = methods_file(results, about)
    kinds_on_disk = {Path(name).suffix[1:] for name in record.get("report", ())}
    is_drawn = kinds_on_disk >= {"html", *formats} and folder.is_drawn(REPORT)
    if running.no_reports and not is_drawn:
        if "html" in kinds_on_disk or not folder.is_drawn(METHODS):  # a damaged page must go
            folder.replace_report(methods)
    elif running.reports_only or not is_drawn:
        pages = participant_pages(folder.root, about)
        urls = {person: url(page, folder.path) for person, page in pages.items()}
        folder.replace_report(report_files(results, about, formats, urls))
        link_back(folder.root, pages.values())
    write({folder.root / "logs" / "CITATION.md": methods[METHODS]})
    log_result(folder.path)
    print(f"\n{summary_text(results, about)}\n")
    print(f"Results: {folder.path}" if running.no_reports else f"Report: {folder.path / REPORT}")
    return 0


def redraw(folder: AnalysisFolder, settings: Settings) -> int:
    """The analysis that the options name or, where they name none, every one."""
    # Superseded analyses come first, so that the last summary printed is a current one.
    siblings = sorted(folder.path.parent.glob("*"), key=lambda p: (SUPERSEDED not in p.name, p))
    finished = [path for path in siblings if AnalysisFolder(path).record()]
    names_one = settings.typed & {*settings.options(), "analysis_name"}
    chosen = [path for path in finished if path == folder.path] if names_one else finished
    if not chosen:
        advice = "Run it without --reports-only first."
        if finished:
            advice = f"Give --analysis-name one of {', '.join(path.name for path in finished)}."
        raise NoInput(f"There is no finished analysis in {folder.path} to redraw. {advice}")
    for analysis in map(AnalysisFolder, chosen):
        with analysis.claimed():
            report(analysis, settings.running)
    return 0
